# Each line of input lists the live process groups, or names a file in which to note the host's
# death. The input ends when the host does, however it dies. $1 is the variable that marks the
# session's children.
while read -r line; do
  case $line in /*) note=$line ;; *) groups=$line ;; esac
done
[ -f "$note" ] && echo died >>"$note"
# One search misses a process that is forking, or in the middle of exec. Alpine's grep has no -z.
for pause in 0.1 1 0; do
  kill -s KILL -- $groups $(grep -ls "$1=" /proc/[0-9]*/environ | cut -d/ -f3)
  groups=
  sleep $pause
done
