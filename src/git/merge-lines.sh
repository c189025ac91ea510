#!/bin/sh
# Gitagent's merge driver for memory files, version 1. Gitagent rewrites this file.
#
# It keeps the lines that either side added, and drops the lines that either side removed.
# It needs only git, sh and awk, so it works wherever Gitagent itself has gone.
#
# Arguments: the base, ours (which receives the result), theirs, and the file's path.
# Exit status 10 means merged, and 11 means a conflict. After any other status, ours is untouched
# and the command in git's config keeps all lines of both sides.

base=$1 ours=$2 theirs=$3 path=$4
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT

finish() {
  if [ "$1" -eq 0 ]; then exit 10; else exit 11; fi
}

# Runs git with an empty repository, so that this clone's info/attributes does not count.
mkdir "$scratch/objects" "$scratch/refs" && echo "ref: refs/heads/main" >"$scratch/HEAD" || exit 1
plain_git() (
  unset GIT_COMMON_DIR GIT_INDEX_FILE GIT_DIFF_OPTS
  git --git-dir="$scratch" --work-tree=. "$@"
)

# The rule that led here outranks .gitattributes, but a driver that the user names there must win.
chosen=$(plain_git check-attr merge -- "$path") || exit 1
chosen=${chosen##*: }
if [ "$chosen" != unspecified ] && [ "$chosen" != gitagent-memory ]; then
  if command=$(git config --get "merge.$chosen.driver"); then
    # shellcheck disable=SC2016 # The inner shell expands the path.
    command=$(printf '%s\n' "$command" | sed -e "s|%O|$base|g; s|%A|$ours|g; s|%B|$theirs|g" \
      -e 's|%P|"$1"|g; s|%L|7|g; s|%S|base|g; s|%X|ours|g; s|%Y|theirs|g') || exit 1
    sh -c "$command" sh "$path"
  elif [ "$chosen" = union ]; then
    git merge-file --union "$ours" "$base" "$theirs"
  elif [ "$chosen" = binary ] || [ "$chosen" = unset ]; then
    false
  else
    git merge-file -L ours -L base -L theirs "$ours" "$base" "$theirs"
  fi
  finish $?
fi

# Git refuses a file that is not text, which awk would damage.
git merge-file --stdout --union "$ours" "$base" "$theirs" >/dev/null || exit 11

export LC_ALL=C
# A BOM, CRLF or a missing last newline must not make a line look changed.
normalize() {
  awk -v BINMODE=3 'NR == 1 { sub(/^\357\273\277/, "") } { sub(/\r$/, ""); print }' <"$1" >"$scratch/$2"
}
compare() {
  plain_git diff --no-index --unified=0 --inter-hunk-context=0 --histogram --text --no-color \
    --no-ext-diff --no-textconv "$scratch/base" "$scratch/$1" >"$scratch/$1.diff"
  [ $? -le 1 ]
}
normalize "$base" base && normalize "$ours" ours && normalize "$theirs" theirs &&
  compare ours && compare theirs || exit 1

SCRATCH=$scratch awk -v BINMODE=3 '
function key(line) {
  sub(/^[ \t]+/, "", line)
  sub(/[ \t]+$/, "", line)
  return line
}
function is_indented(line) { return line ~ /^[ \t]/ }
function is_heading(line) { return line ~ /^#+ / }
function is_fence(line) { return line ~ /^[ \t]*(```|~~~)/ }
# Blank lines, rules and fences repeat everywhere, so equal ones are not the same line.
function is_entry(line) { return line ~ /[^ \t!-\/:-@[-`{-~]/ && !is_fence(line) }

function load(side,    file, line, n) {
  file = ENVIRON["SCRATCH"] "/" side
  while ((getline line <file) > 0) {
    text[side, ++n] = line
    copies[side, key(line)]++
  }
  size[side] = n + 0
}

# Notes which base lines the side removed, and which of its lines follow each base line.
function load_hunks(side,    file, line, field, old, new, i, total, at, rest, end) {
  file = ENVIRON["SCRATCH"] "/" side ".diff"
  total = size["base"]
  while ((getline line <file) > 0) {
    if (line !~ /^@@ /) continue
    split(line, field, " ")
    if (split(substr(field[2], 2), old, ",") < 2) old[2] = 1
    if (split(substr(field[3], 2), new, ",") < 2) new[2] = 1
    for (i = 0; i < old[2] + 0; i++) removed[old[1] + i] = 1
    total += new[2] - old[2]
    # Corrections take the place of the old lines, and new sections follow them.
    at = old[2] + 0 ? old[1] + old[2] - 1 : old[1] + 0
    end = new[1] + new[2]
    rest = old[2] + 0 ? section_start(side, new[1] + old[2], end) : new[1] + 0
    if (rest > end) rest = end
    if (old[2] + 0) { first[side, old[1] - 1] = new[1] + 0; count[side, old[1] - 1] = rest - new[1] }
    first[side, at] = rest
    count[side, at] = end - rest
  }
  if (total != size[side]) exit 1
}

# How often an entry may appear. Counting keeps a line that one side moved and the other removed
# from coming back.
function allowed(entry,    o, a, b) {
  o = copies["base", entry] + 0
  a = copies["ours", entry] + 0
  b = copies["theirs", entry] + 0
  if (a < o && b < o) return a < b ? a : b
  return a + b - o
}

function emit(side, n,    line, entry) {
  line = text[side, n]
  entry = key(line)
  if (is_fence(line)) in_fence = !in_fence
  else if (is_heading(line) && !in_fence) heading = entry
  else if (is_entry(line) && !in_fence && !is_indented(line) && !is_indented(text[side, n + 1])) {
    # Both sides learned the same thing, under the same heading.
    if (side != "base" && (heading, entry) in added_by && added_by[heading, entry] != side) return
    if (side != "base") added_by[heading, entry] = side
  }
  if (is_entry(line) && ++emitted[entry] > allowed(entry)) return
  printf "%s%s%s", bom, line, ending
  bom = ""
}
function emit_range(side, from, to) {
  while (from < to) emit(side, from++)
}

# Where the first heading or code block starts, with the blank lines before it.
function section_start(side, from, to,    i) {
  for (i = from; i < to; i++) {
    if (!is_heading(text[side, i]) && !is_fence(text[side, i])) continue
    while (i > from && key(text[side, i - 1]) == "") i--
    break
  }
  return i
}

# Emits what the two sides added after one base line. New sections come last, so that no line of
# one side ends up under a heading of the other.
function emit_added(at,    a, b, a_end, b_end, a_mid, b_mid, same) {
  a = first["ours", at]; a_end = a + count["ours", at]
  b = first["theirs", at]; b_end = b + count["theirs", at]
  while (a + same < a_end && b + same < b_end && (text["ours", a + same] "") == text["theirs", b + same]) same++
  if (a + same == a_end) return emit_range("theirs", b, b_end)
  if (b + same == b_end) return emit_range("ours", a, a_end)
  for (; same-- > 0 && !is_fence(text["ours", a]); b++) emit("ours", a++)
  a_mid = section_start("ours", a, a_end)
  b_mid = section_start("theirs", b, b_end)
  emit_range("ours", a, a_mid)
  emit_range("theirs", b, b_mid)
  emit_range("ours", a_mid, a_end)
  emit_range("theirs", b_mid, b_end)
}

# The result has a BOM, or CRLF, as the side that changed it has.
function style(pattern,    o, a, b) {
  o = top[1] ~ pattern; a = top[2] ~ pattern; b = top[3] ~ pattern
  return a == o ? b : a
}

BEGIN {
  for (i = 1; i <= 3; i++) { line = ""; getline line <ARGV[i]; top[i] = line }
  bom = style("^\357\273\277") ? "\357\273\277" : ""
  ending = style("\r$") ? "\r\n" : "\n"
  load("base"); load("ours"); load("theirs")
  load_hunks("ours"); load_hunks("theirs")

  for (i = 1; i <= size["base"]; i++) if (!(i in removed)) stays[key(text["base", i])] = 1
  for (i = 0; i <= size["base"]; i++) {
    for (n = 0; n < count["ours", i]; n++) stays[key(text["ours", first["ours", i] + n])] = 1
    for (n = 0; n < count["theirs", i]; n++) stays[key(text["theirs", first["theirs", i] + n])] = 1
  }
  emit_added(0)
  for (i = 1; i <= size["base"]; i++) {
    line = text["base", i]
    # Each side removed another copy of a repeated entry, and both still have it.
    if (!(key(line) in stays) && is_entry(line) && allowed(key(line)) > 0) {
      stays[key(line)] = 1
      delete removed[i]
    }
    if (!(i in removed)) emit("base", i)
    emit_added(i)
  }
}' "$base" "$ours" "$theirs" >"$scratch/merged" || exit 1

# Beside ours first, so that a full disk cannot leave it half written.
cp "$scratch/merged" "$ours.merged" && mv -f "$ours.merged" "$ours" && exit 10
rm -f "$ours.merged"
exit 1
