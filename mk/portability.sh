#!/usr/bin/env bash
# Builds and tests rowgemm with old, new and other dependencies, and cross-compiles it.
# It needs micromamba and about 12 GB, and takes too long for every CI run.
#
#   mk/portability.sh [CHECK...] [SETTING=VALUE...]
#
# The checks are oldest, newest, mpich, aarch64 and powerpc64le; the default is all. Settings go to
# make. Environments, builds and logs are kept under $PORTABILITY_DIR (build-portability).
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(realpath -m "${PORTABILITY_DIR:-build-portability}")
cuda_packages=(cuda-nvcc cuda-cudart-dev cuda-cudart-static cuda-cccl nccl)

# With a Python of its own: the system's would load older libraries than the build's.
enter_environment() {
    [[ -d $prefix/conda-meta ]] || micromamba create -q -y -p "$prefix" --override-channels \
        -c conda-forge make pkg-config jansson zlib cmocka pip "$@"
    export PATH=$prefix/bin:$PATH CUDA_HOME=$prefix
    python=$prefix/bin/python
    "$python" -m pip install -q -r mk/requirements-test.txt
}

build() { make -k -j "$(nproc)" BUILD="$work/$check/build" WERROR=1 "$@" "${settings[@]}"; }

build_and_test() {
    build "$@" info
    build "$@" PYTHON="$python" test
}

# NVIDIA's wheels supply the two parts of CUDA 12.0 that not every conda-forge mirror has.
add_cuda_12_0_wheels() {
    [[ ! -e $prefix/lib/libcusparse.so ]] || return 0
    "$python" -m pip install -q --no-deps --upgrade --target "$prefix/wheels" \
        'nvidia-cusparse-cu12==12.0.1.*' 'nvidia-nvjitlink-cu12==12.0.*' 'nvidia-nvtx-cu12==12.0.*'
    cp -r "$prefix"/wheels/nvidia/*/include/[!_]* "$prefix/include"
    mv "$prefix"/wheels/nvidia/*/lib/lib*.so.* "$prefix/lib"
    ln -s libcusparse.so.12 "$prefix/lib/libcusparse.so"
}

check_oldest() {
    enter_environment gcc=12 gxx=12 gcc_linux-64=12 openmpi=4 'hdf5=1.10.*=nompi*' \
        python=3.9 cuda-version=12.0 "${cuda_packages[@]}"
    add_cuda_12_0_wheels
    build_and_test CUDA=1 NCCL=1 CUDA_ARCH=70
}

check_newest() {
    enter_environment c-compiler cxx-compiler openmpi=5 'hdf5=2.*=nompi*' cuda-version=13 \
        cuda-nvtx-dev libcusparse-dev "${cuda_packages[@]}"
    build_and_test CUDA=1 NCCL=1 CUDA_ARCH=100
}

check_mpich() {
    enter_environment c-compiler cxx-compiler mpich 'hdf5=*=mpi_mpich*'
    build_and_test CUDA=0
}

# Debian's gcc-aarch64-linux-gnu and gcc-powerpc64le-linux-gnu compile against this machine's MPI,
# HDF5, Jansson and zlib headers, which are alike on all 64-bit little-endian Linux.
check_cross() {
    local compiler=$check-linux-gnu-gcc
    build CUDA=0 TARGET_CC="$compiler -idirafter /usr/include" objects
    "$check-linux-gnu-readelf" -h "$work/$check/build/obj/src/core/status.c.o" | grep Machine
}

checks=() settings=(--no-print-directory)
for argument; do
    case $argument in
    *=*) settings+=("$argument") ;;
    oldest | newest | mpich | aarch64 | powerpc64le) checks+=("$argument") ;;
    *) echo "unknown check: $argument" >&2 && exit 2 ;;
    esac
done
((${#checks[@]})) || checks=(oldest newest mpich aarch64 powerpc64le)

failed=0
for check in "${checks[@]}"; do
    prefix=$work/$check/env log=$work/$check/log
    mkdir -p "$work/$check"
    # Not inside an `if`, where `set -e` has no effect.
    set +e
    (set -e && if declare -F "check_$check" >/dev/null; then "check_$check"; else check_cross; fi) >"$log" 2>&1
    status=$?
    set -e
    if ((status == 0)); then result=ok; else result=FAILED failed=$((failed + 1)); fi
    printf '%-12s %-7s %s\n' "$check" $result "$log"
done
echo "$((${#checks[@]} - failed)) passed, $failed failed"
((failed == 0))
