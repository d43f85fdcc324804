#!/bin/bash
# Pid 1 of an isolated test server. Usage: boot.sh FOLDER [NAME=FOLDER_TO_SHARE ...]
set -eu
folder=$1
shift

mount -n -t tmpfs -o mode=755 none /run
mkdir /run/rig /run/sshd /run/etc /run/work
mount -n --bind "$folder" /run/rig
for share in "$@"; do
    mkdir -p "/run/parts/${share%%=*}"
    mount -n --bind "${share#*=}" "/run/parts/${share%%=*}"
done
cp -a /run/rig/etc/. /run/etc
mount -n -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/work none /etc
mount -n --bind /run/rig/home /home
mount -n -t tmpfs none /tmp
mount -n -t tmpfs none /var/log
[ ! -d /sys/bus/pci ] || mount -n --bind /run/rig/pci /sys/bus/pci
[ ! -d /proc/driver ] || mount -n --bind /run/rig/driver /proc/driver
mount -n --bind /run/rig/boot_id /proc/sys/kernel/random/boot_id

mkdir /run/dev
mount -n -t tmpfs -o mode=755 none /run/dev
for name in null zero random urandom tty fuse; do
    [ ! -e /dev/$name ] || cp -aL /dev/$name /run/dev
done
mkdir /run/dev/shm /run/dev/pts
mount -n -t devpts -o newinstance,ptmxmode=666 none /run/dev/pts
ln -s pts/ptmx /run/dev/ptmx
touch /run/dev/kmsg /run/dev/nvidia{0..7}
ln -s /proc/self/fd /run/dev/fd
mount -n --bind /run/rig/kmsg /run/dev/kmsg
mount -n -t tmpfs -o size=64m none /run/dev/shm
mount -n --rbind /run/dev /dev

# Root finds its programs in /usr, whatever its PATH.
layers=/run/rig/usr
[ ! -d /run/parts/sudo ] || layers=$layers:/run/parts/sudo/usr
mount -n -t overlay -o lowerdir=$layers:/usr none /usr
# The machine's own units and rules are no part of the server.
for place in {/etc,/usr/lib,/lib}/{systemd/system,udev/rules.d} /etc/{cron.d,init.d,rc3.d} /var/spool; do
    [ ! -d $place ] || mount -n -t tmpfs -o mode=755 none $place
done

# The server must not pass for a container just because the tests run in one.
[ ! -e /.dockerenv ] || mount -n --bind /dev/null /.dockerenv
echo /run/parts/standins/machine_pids.so >/etc/ld.so.preload

echo ready
# bash reaps orphans while it waits, and the server ends with the tests that hold this pipe.
read -r _
