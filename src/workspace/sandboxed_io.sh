# $1 is read, remove, write or create (which also makes folders), $2 an absolute path, and $3 a
# number of bytes: the most to read, or how many the input has.
set -e
export LC_ALL=C PATH="/usr/bin:/bin:$PATH"
file=$2
fail() { echo "$1" >&2; exit 1; }

[ ! -d "$file" ] || fail "Is a directory"
[ ! -e "$file" ] || [ -f "$file" ] || fail "not a regular file"
[ "$1" != read ] || exec head -c "$3" "$file"
[ "$1" != remove ] || exec rm -f "$file"

[ "$1" != create ] || mkdir -p "${file%/*}/"
links=0
while [ -L "$file" ]; do
  [ $((links += 1)) -le 40 ] || fail "a loop of links"
  target=$(readlink "$file")
  case $target in /*) file=$target ;; *) file=${file%/*}/$target ;; esac
done
# A file in a folder that takes no new ones, or a mount point, can only be written in place.
folder=${file%/*}/
[ -w "$folder" ] || [ ! -e "$file" ] || folder=${TMPDIR:-/tmp}/
staged=$(mktemp "$folder.gitagent-XXXXXX")
trap 'rm -f "$staged"' EXIT
if [ -e "$file" ]; then
  # A rename would replace even a read-only file.
  true >>"$file"
  # Only GNU's cp has to be asked to keep extended attributes.
  cp --preserve=all "$file" "$staged" 2>/dev/null || cp -p "$file" "$staged"
else
  chmod =rw "$staged"
fi
cat >"$staged"
[ $(wc -c <"$staged") -eq "$3" ] || fail "the content was cut off"
if [ "$folder" != "${file%/*}/" ] || ! mv -f "$staged" "$file"; then
  cat "$staged" >"$file"
fi
