#!/usr/bin/env bash
# Tries a new cluster: the doctor, a checked product over each transport, and a short study.
# It leaves rowgemm-first-run-JOBID.tar.gz in the folder that it was submitted from.
#
#   jobs/submit --nodes=2 first-run.sbatch [--backend=cpu]
#
# submit replaces the node's shape below with that of site.sh.
#SBATCH --job-name=rowgemm-first-run
#SBATCH --output=rowgemm-%j.log
#SBATCH --time=00:30:00
#SBATCH --exclusive
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8

case $* in
'' | --backend=gpu) backend=gpu transports=(nccl mpi mpi-cuda) side=100 rows=1000000 ;;
--backend=cpu) backend=cpu transports=(mpi) side=20 rows=10000 ;;
*) echo "usage: submit [SBATCH_OPTION...] first-run.sbatch [--backend=cpu]" >&2 && exit 2 ;;
esac
jobs=$(realpath "${ROWGEMM_JOBS:-jobs}")
# shellcheck source=jobs/site.sh
source "${ROWGEMM_SITE:-$jobs/site.sh}"
load_modules
export NCCL_DEBUG=${NCCL_DEBUG:-WARN}
ranks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * SLURM_NTASKS_PER_NODE))}
placing=(--cpu-bind=cores --distribution=block:block --time=5)
folder=rowgemm-first-run-$SLURM_JOB_ID failed=0
mkdir -p "$folder" || exit 2

# step needed|optional NAME COMMAND...: logs it, and goes on however it ends.
step() {
    local outcome=ok
    "${@:3}" >"$folder/$2.log" 2>&1 </dev/null || outcome="FAILED with status $?; see $2.log"
    [[ $outcome == ok || $1 == needed ]] || outcome+=" (optional)"
    [[ $outcome == ok || $1 == optional ]] || failed=1
    printf '%-18s %s\n' "$2" "$outcome" | tee -a "$folder/summary.txt"
}

# A weak study on 1, 2, 4, ... ranks and on all.
write_study() {
    local n counts='' sides='' sizes=''
    for ((n = 1; ; n = 2 * n < ranks ? 2 * n : ranks)); do
        counts+=,$n sizes+=,$((rows * n)) sides+=,$(awk "BEGIN { print int($side * $n ^ (1 / 3) + 0.5) }")
        ((n < ranks)) || break
    done
    local mesh='"gen:stencil27,n={size},blocks={ranks}"' graph='"gen:uniform,n={size},degree=8"'
    cat <<END
{
  "kind": "weak",
  "ranks": [${counts#,}],
  "options": {"backend": "$backend", "repeat": 5, "timeout": 120},
  "cases": {
    "stencil27": {"operands": [$mesh, $mesh], "sizes": [${sides#,}]},
    "uniform": {"operands": [$graph, $graph], "sizes": [${sizes#,}]}
  }
}
END
}

# shellcheck disable=SC2317 # step calls it
describe_job() {
    scontrol show job "$SLURM_JOB_ID" && srun --mpi=list
    nvidia-smi topo -m
    df -T .
}

step optional job describe_job
step needed doctor "$jobs/launch" "${placing[@]}" -- doctor --backend="$backend" \
    --directory="$folder" --machine="$folder/machine.json"

# Skewed, so that rows are repartitioned and relayed. Many MPIs cannot take GPU memory.
graph=gen:rmat,n=$((rows / 32)),degree=8
for transport in "${transports[@]}"; do
    [[ $transport == mpi-cuda ]] && need=optional || need=needed
    step "$need" "multiply-$transport" "$jobs/launch" "${placing[@]}" -- multiply "$graph" "$graph" \
        --transpose-b --backend="$backend" --transport="$transport" --verify --timeout=120 \
        --output="$folder/product.h5" --report="$folder/multiply-$transport.json"
    rm -f "$folder/product.h5"
done

write_study >"$folder/study.json"
step needed study "$jobs/rowgemm-study" run "$folder/study.json" --results="$folder/study" \
    --launcher=srun --launcher-args="${placing[*]}"
machine=()
[[ ! -s $folder/machine.json ]] || machine=("--machine=$folder/machine.json")
step optional plots "$jobs/rowgemm-study" report "$folder/study" "${machine[@]}"

tar -czf "$folder.tar.gz" --exclude='.rowgemm*' "$folder" && rm -r "$folder" || exit 1
echo "The results are in $PWD/$folder.tar.gz"
exit $failed
