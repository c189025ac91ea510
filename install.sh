#!/usr/bin/env bash
# Installs the gitagent command. GITAGENT_PACKAGE names another version, or a tarball.
set -euo pipefail

fail() {
  echo "Error: $1" >&2
  exit 1
}

for program in node npm git; do
  command -v "$program" >/dev/null || fail "$program is not installed. Gitagent needs Node 18 or later, npm and git."
done
[ "$(node -p 'parseInt(process.versions.node)')" -ge 18 ] ||
  fail "Node $(node --version) is too old. Gitagent needs Node 18 or later."

npm install --global -- "${GITAGENT_PACKAGE:-@open-gitagent/gitagent@latest}" ||
  fail "npm could not install Gitagent. If it was denied permission, give it a folder of your own: npm config set prefix ~/.local"

echo "Installed. In your project's folder, run: gitagent \"Explain this project\""
