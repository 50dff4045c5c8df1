# Runs mpirun with these arguments over two hosts, and leaves in `crossed` the bytes that came from the second.
# It is started in new network and host-name namespaces, which are the first host. It makes the second and a
# veth pair between them, and all of it goes when the script ends.
set -euo pipefail

unshare --net --uts sleep 900 > /dev/null 2>&1 &
second=$!
agent=$(mktemp)
trap 'kill $second; rm $agent' EXIT
while [ "$(readlink /proc/$second/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done

ip link add link1 type veth peer name link2 netns $second
configure='hostname host$0
    ip link set lo up && ip address add 192.0.2.$0/24 dev link$0 && ip link set link$0 up'
sh -c "$configure" 1
nsenter --target $second --net --uts sh -c "$configure" 2

# It stands in for ssh, whose first argument is the host.
printf '#!/bin/sh\nshift\nexec nsenter --target %s --net --uts sh -c "$*"\n' $second > "$agent"
chmod +x "$agent"

unset OMPI_MCA_orte_tmpdir_base
OMPI_MCA_btl=self,tcp mpirun --host 192.0.2.1:2,192.0.2.2:2 --bind-to none --mca plm_rsh_agent "$agent" \
    --mca mpi_yield_when_idle 1 "$@"
awk '$1 == "link1:" { print $2 }' /proc/net/dev > crossed
