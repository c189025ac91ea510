# $1 is read, write or create (which also makes folders), $2 an absolute path, and $3 a number of
# bytes: the most to read, or how many the input has.
set -e
export LC_ALL=C PATH="/usr/bin:/bin:$PATH"
file=$2
fail() { echo "$1" >&2; exit 1; }

[ ! -d "$file" ] || fail "Is a directory"
[ ! -e "$file" ] || [ -f "$file" ] || fail "not a regular file"
[ "$1" != read ] || exec head -c "$3" "$file"

[ "$1" != create ] || mkdir -p "${file%/*}/"
links=0
while [ -L "$file" ]; do
  [ $((links += 1)) -le 40 ] || fail "a loop of links"
  target=$(readlink "$file")
  case $target in /*) file=$target ;; *) file=${file%/*}/$target ;; esac
done
staged=$(mktemp "${file%/*}/.gitagent-XXXXXX")
trap 'rm -f "$staged"' EXIT
if [ -e "$file" ]; then
  # A rename would replace even a read-only file.
  true >>"$file"
  cp -p "$file" "$staged"
else
  chmod =rw "$staged"
fi
cat >"$staged"
[ $(wc -c <"$staged") -eq "$3" ] || fail "the content was cut off"
mv -f "$staged" "$file"
