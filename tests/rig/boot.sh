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
cp /run/rig/etc/* /run/etc
mount -n -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/work none /etc
mount -n --bind /run/rig/home /home
mount -n -t tmpfs none /tmp
mount -n -t tmpfs none /var/log
[ ! -d /sys/bus/pci ] || mount -n --bind /run/rig/pci /sys/bus/pci
# The server must not pass for a container just because the tests run in one.
[ ! -e /.dockerenv ] || mount -n --bind /dev/null /.dockerenv

echo ready
# bash reaps orphans while it waits, and the server ends with the tests that hold this pipe.
read -r _
