# Makes the clone in a new VM. Standard input holds the patterns that git is to ignore.
set -e
dir=$1 branch=$2 name=$3 email=$4 url=$5 bundle=$6
git init --quiet "$dir"
cd "$dir"
mkdir -p .git/info
cat >>.git/info/exclude
git symbolic-ref HEAD "refs/heads/$branch"
git config user.name "$name"
git config user.email "$email"
git remote add origin "$url"
if [ -n "$bundle" ]; then
  git pull --quiet "$bundle" "refs/heads/$branch"
  git update-ref "refs/remotes/origin/$branch" HEAD
  rm "$bundle"
fi
