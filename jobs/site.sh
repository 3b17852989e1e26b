# Your cluster's settings: the one file here to edit. ROWGEMM_SITE names a copy to use instead.
# shellcheck shell=bash disable=SC2034

# Leave one empty to get Slurm's default.
ACCOUNT=
GPU_PARTITION=
CPU_PARTITION=

# GPU jobs run one rank for each GPU.
GPUS_PER_NODE=4
GPU_TYPE= # like a100, where a partition has several kinds
CORES_PER_GPU=8

# CPU jobs do best with one rank for each socket or NUMA domain.
CPU_RANKS_PER_NODE=2
CORES_PER_CPU_RANK=16

# Further options, like (--qos=debug --mem=0) for sbatch and (--mpi=pmix) for srun.
# Without --mpi, each job tries Slurm's types and takes the first that works.
SBATCH_OPTIONS=()
SRUN_OPTIONS=()

# How often a job with --checkpoint may put itself back in the queue.
MAX_REQUEUES=100

# Runs at the start of each job. Load what was loaded when rowgemm was built.
load_modules() {
    : # module load gcc openmpi cuda hdf5
}
