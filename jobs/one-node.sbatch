#!/usr/bin/env bash
# One product on the GPUs of one node, one rank for each:
#
#   jobs/submit one-node.sbatch A.h5 B.h5 -o C.h5
#
# submit replaces the node's shape below with that of site.sh. With --checkpoint DIR, the job saves
# its rows a minute before its time limit, and goes back into the queue.
#SBATCH --job-name=rowgemm
#SBATCH --output=rowgemm-%j.log
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8

# Every rank sees all of the node's GPUs and takes the one with its local number. Under
# --gpus-per-task it would see only its own, and NCCL may lose NVLink. Leave out --gpu-bind=none:
# Slurm 22.05 then unsets CUDA_VISIBLE_DEVICES, and ranks may take other jobs' GPUs.
# With --backend gpu, a node whose GPUs do not work fails the job, where auto would use its CPUs.
exec "${ROWGEMM_JOBS:-jobs}/launch" --requeue --cpu-bind=cores --distribution=block:block \
    -- multiply --backend gpu "$@"
