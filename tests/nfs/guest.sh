#!/bin/sh
# The first process of the virtual machine that run.sh starts.
export PATH=/busybox:/usr/sbin:/usr/bin
set -e
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
while read -r module; do insmod "/modules/$module"; done </modules/order
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 usr /usr
mkdir -p /dev/shm /var/lib/nfs/v4recovery /run/rpcbind
ln -s /run /var/run
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
ip link set lo up
hostname localhost

mount -t tmpfs export /export
mount -t nfsd nfsd /proc/fs/nfsd
rpcbind
exportfs -i -o rw,no_root_squash,no_subtree_check,fsid=0 127.0.0.1:/export
rpc.mountd
rpc.nfsd --grace-time 10 4

# nosharecache gives each mount a cache of its own, as another host would have.
mount_twice() {
    mkdir -p "/export/$1" "/mnt/$1/0" "/mnt/$1/1"
    for client in 0 1; do
        mount -t nfs -o "$3,addr=127.0.0.1,proto=tcp,nosharecache" "127.0.0.1:$2/$1" "/mnt/$1/$client"
    done
}
mount_twice v3 /export vers=3
mount_twice v3-nolock /export vers=3,nolock
mount_twice v4.2 "" vers=4.2,clientaddr=127.0.0.1

export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm=isolated
if LD_LIBRARY_PATH=/test mpirun --allow-run-as-root --oversubscribe -n 4 \
    /test/write "${ROUNDS:?}" v3 v3-nolock v4.2; then
    echo "Every file is right."
fi
poweroff -f
