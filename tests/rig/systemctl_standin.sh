# The real systemctl, $real, sees to the unit files. There is no manager, so this starts and stops.
PATH=/usr/bin:/bin
[ "$1" = is-active ] && { cat "/run/units/$2" 2>/dev/null || echo inactive; exit; }
echo "systemctl $*" >>/run/rig/calls
[ "$(id -u)" = 0 ] || { echo "Access denied"; exit 1; }
case $1 in
start | restart)
    # What the manager loaded at boot, whatever the files say by now.
    if sh "/run/loaded/$2"; then echo active >"/run/units/$2"; exit; fi
    echo failed >"/run/units/$2"
    echo "Job for $2 failed because the control process exited with error code."
    exit 1 ;;
stop) echo inactive >"/run/units/$2" ;;
--no-reload) exec $real --root=/ "$@" ;;
*) echo "systemctl daemon-reload" >>/run/rig/calls; exec $real --root=/ "$@" ;;
esac
