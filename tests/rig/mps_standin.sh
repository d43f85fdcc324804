# In front of NVIDIA's control program, $real. It answers what only a ready server could: its
# clients are the pids in /run/rig/clients for as long as they live, and it can detach one.
PATH=/usr/bin:/bin:$PATH
[ $# = 0 ] || exec "$real" "$@"
input=$(cat)
clients() { for pid in $(cat /run/rig/clients); do grep -qs '^State:.[^Z]' /proc/$pid/status && echo $pid; done; }
case $input in
get_client_list*) clients ;;
get_active_thread_percentage*) echo 100.0 ;;
terminate_client*)
    echo "$input, alive: $(clients)" >>/run/rig/calls
    echo 0
    exit ;;
quit)
    # A ready server with no clients ends when it is told to.
    servers=$(echo get_server_list | "$real")
    [ -n "$(clients)" ] || (sleep 0.2; kill $servers) >/dev/null 2>&1 & ;;
esac
echo "$input" | "$real"
