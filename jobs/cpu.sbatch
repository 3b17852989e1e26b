#!/usr/bin/env bash
# One product on CPUs, on any number of nodes:
#
#   jobs/submit --nodes=4 cpu.sbatch A.h5 B.h5 -o C.h5
#
# submit replaces the node's shape below with that of site.sh. With --checkpoint DIR, the job saves
# its rows a minute before its time limit, and goes back into the queue.
#SBATCH --job-name=rowgemm
#SBATCH --output=rowgemm-%j.log
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=16

# Each rank starts a thread for each core that it is bound to.
exec "${ROWGEMM_JOBS:-jobs}/launch" --requeue --cpu-bind=cores --distribution=block:block \
    -- multiply --backend cpu "$@"
