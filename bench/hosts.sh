#!/usr/bin/env bash
# Runs an Open MPI 4 job on several hosts that are emulated on this machine. Needs root and iproute2.
#
#   hosts.sh RANKS RATE COMMAND...      like: hosts.sh 4,4,2 200mbit build/rowgemm multiply A.h5 A.h5
#
# RANKS has each host's ranks. RATE limits each direction of each host's link, or is "none". The last
# line of standard error gives the bytes that crossed the links, headers and MPI's start included.
# The exit status is the job's, or 77 if hosts cannot be emulated here.
#
# Each host is a network namespace on a bridge. All of that lives inside namespaces of this run's
# own, so no name can clash with another run's, nothing has a route out, and it ends with the job.
set -euo pipefail
self=$(realpath "$0") net=10.213.0

refuse() {
    echo "cannot emulate hosts: $1" >&2
    exit 77
}

add_host() {
    local host=h$1 rate=$2
    ip netns add "$host" &&
        ip link add "$host" master switch up type veth peer name eth0 netns "$host" &&
        ip -n "$host" address add "$net.$1/24" dev eth0 &&
        ip -n "$host" link set eth0 up &&
        ip -n "$host" link set lo up || return
    [[ $rate == none ]] && return
    local limit=(root tbf rate "$rate" burst 128kb latency 100ms)
    tc qdisc add dev "$host" "${limit[@]}" && tc -n "$host" qdisc add dev eth0 "${limit[@]}"
}

run_job() {
    local ranks slots=() rate=$2 status=0 bytes=0
    IFS=, read -ra ranks <<<"$1"
    shift 2
    { mount -t tmpfs names /run/netns && ip link add switch up type bridge; } || refuse "no bridge"
    for i in $(seq ${#ranks[@]}); do
        add_host "$i" "$rate" || refuse "no link of rate $rate"
        slots+=("$net.$i:${ranks[i - 1]}")
    done
    mount -t tmpfs memory /dev/shm # Open MPI names its files there by host and process, which repeat
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_orte_tmpdir_base=/dev/shm \
        OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_pml=ob1 \
        OMPI_MCA_btl=self,vader,tcp OMPI_MCA_btl_tcp_if_include=$net.0/24 \
        OMPI_MCA_oob_tcp_if_include=$net.0/24 OMPI_MCA_plm_rsh_no_tree_spawn=1 \
        OMPI_MCA_plm_rsh_agent="$self --enter"
    "$self" --enter $net.1 "exec mpirun --host $(IFS=,; echo "${slots[*]}") ${*@Q}" || status=$?
    for i in $(seq ${#ranks[@]}); do
        bytes=$((bytes + $(ip netns exec "h$i" cat /sys/class/net/eth0/statistics/tx_bytes)))
    done
    echo "$bytes bytes crossed the links" >&2
    return $status
}

case ${1:-} in
--enter) # Stands in for ssh, which takes an address and then shell words.
    host=h${2##*.}
    shift 2
    exec ip netns exec "$host" unshare --uts bash -c "hostname $host || exit; $*" ;;
--inside)
    shift
    run_job "$@" ;;
*)
    (($# >= 3)) || { sed -n '2,8s/^# \?//p' "$self" >&2 && exit 2; }
    ((EUID == 0)) || refuse "it needs root"
    type ip tc >/dev/null 2>&1 || refuse "it needs iproute2"
    [[ $(mpirun --version 2>&1) == *"Open MPI) 4"* ]] || refuse "it needs Open MPI 4"
    own=(unshare --net --mount --pid --mount-proc --kill-child)
    { mkdir -p /run/netns && "${own[@]}" true; } || refuse "it needs namespaces"
    exec "${own[@]}" "$self" --inside "$@" ;;
esac
