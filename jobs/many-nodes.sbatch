#!/usr/bin/env bash
# One product on the GPUs of several nodes, one rank for each GPU:
#
#   jobs/submit --nodes=8 many-nodes.sbatch A.h5 B.h5 -o C.h5
#
# submit replaces the node's shape below with that of site.sh. With --checkpoint DIR, the job saves
# its rows a minute before its time limit, and goes back into the queue.
#SBATCH --job-name=rowgemm
#SBATCH --output=rowgemm-%j.log
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8

# When the network between nodes fails, NCCL says why only if asked.
export NCCL_DEBUG=${NCCL_DEBUG:-WARN}

# GPUs are bound as in one-node.sbatch. The block distribution puts neighbouring row blocks, which
# exchange the most, on the same node.
exec "${ROWGEMM_JOBS:-jobs}/launch" --requeue --cpu-bind=cores --distribution=block:block \
    -- multiply --backend gpu "$@"
