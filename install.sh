#!/usr/bin/env bash
# Installs Gitagent, sets up an agent and starts it. docs/install.md describes the setups and the
# variables. macOS has bash 3.2, so nothing newer is used. Keys pass through builtins only, since
# anyone can list a process's arguments.
set -euo pipefail

CORE=@open-gitagent/gitagent
VOICE=@open-gitagent/voice
SONNET=anthropic:claude-sonnet-4-6
OPUS=anthropic:claude-opus-4-6
LYZR_URL=${GITAGENT_LYZR_URL:-https://agent-prod.studio.lyzr.ai}
# The last advanced setup, for the next run.
RECORD=$HOME/.gitagent/install

folder=$HOME/assistant
backend=openai
model='' port='' updates='' answer='' entries='' bold='' plain=''
has_ui=yes
npm_options=(--global)

heading() { printf '\n%s%s%s\n' "$bold" "$1" "$plain"; }

fail() {
  printf 'Error: %s\n' "$1" >&2
  exit 1
}

# ask QUESTION DEFAULT [OPTION OF read]: sets `answer`. The end of input takes the default, and
# gives a status of 1.
ask() {
  local status=0
  # Blanks at either end are dropped, and so is the CR of a Windows line.
  IFS=$' \t\r' read -r ${3:+"$3"} -p "$1${2:+ [$2]}: " answer || [ -n "$answer" ] || status=1
  answer=${answer%$'\r'}
  answer=${answer:-$2}
  if [ -t 0 ] && [ "${3:-}$status" != 0 ]; then echo; fi
  return $status
}

# choose QUESTION DEFAULT PATTERN: asks until the answer matches.
choose() {
  while ask "$1" "$2" || return; ! [[ $answer =~ $3 ]]; do
    [ -t 0 ] || fail "\"$answer\" is no answer to: $1"
    echo "That is not one of the choices."
  done
}

confirm() {
  choose "$1 (y/n)" y '^([Yy]([Ee][Ss])?|[Nn][Oo]?)$' || true
  [[ $answer == [Yy]* ]]
}

check_programs() {
  local program
  for program in node npm git; do
    command -v "$program" >/dev/null ||
      fail "$program is not installed. Gitagent needs Node 18 or later, npm and git."
  done
  [ "$(node -p 'parseInt(process.versions.node)')" -ge 18 ] ||
    fail "Node $(node --version) is too old. Gitagent needs Node 18 or later."
}

is_writable() {
  if [ -e "$1" ]; then [ -d "$1" ] && [ -w "$1" ]; else is_writable "$(dirname "$1")"; fi
}

# Sets `modules` and `bin`: npm's own, or folders of the user's where those need root.
find_place() {
  local prefix
  prefix=$(npm prefix --global)
  modules=$prefix/lib/node_modules bin=$prefix/bin
  case $OSTYPE in msys* | cygwin*) modules=$prefix/node_modules bin=$prefix ;; esac
  is_writable "$modules/$CORE" && is_writable "$bin" && return
  echo "You may not write to npm's folder, $prefix, so Gitagent goes into ~/.local."
  prefix=$HOME/.local
  modules=$prefix/lib/node_modules bin=$prefix/bin
  # npm would look for the machine's settings under the new prefix.
  npm_options=(--global --prefix "$prefix" --globalconfig "$(npm config get globalconfig)")
}

# The version in the package.json on stdin, if there is one.
version() {
  node -p 'JSON.parse(require("fs").readFileSync(0, "utf8")).version' 2>/dev/null || true
}

# is_wanted NAME SPEC: false if what is installed is to stay.
is_wanted() {
  local old new
  [ -f "$modules/$1/package.json" ] || return 0
  old=$(version <"$modules/$1/package.json")
  if [ -e "$2" ]; then
    new=$(tar -xzOf "$2" package/package.json 2>/dev/null | version) || true
    # Two local builds of one version may differ.
    if [ "${new:-$old}" = "$old" ]; then return 0; fi
  else
    new=$(npm view --fetch-retries 0 -- "$2" version 2>/dev/null </dev/null | tail -n 1) || true
    if [ "${new:-$old}" = "$old" ]; then return 1; fi
  fi
  if [ -z "$updates" ]; then
    if confirm "$1 $old is installed. Update it to $new?"; then updates=yes; else updates=no; fi
  fi
  [ $updates = yes ]
}

# npm would take a path such as dist/a.tgz for a repository on GitHub.
spec() {
  case $1 in /* | ?:*) ;; *) [ ! -e "$1" ] || printf %s "$PWD/" ;; esac
  printf %s "$1"
}

install_packages() {
  local core voice file
  core=$(spec "${GITAGENT_PACKAGE:-$CORE@latest}") voice=$(spec "${GITAGENT_VOICE_PACKAGE:-}")
  if [ -z "$voice" ] && [ -e "$core" ]; then
    # A local core goes with the voice package that was packed beside it.
    file=${core##*/}
    voice=$(dirname "$core")/${file/gitagent-gitagent-/gitagent-voice-}
    if ! [ -f "$voice" ] || [ "$voice" -ef "$core" ]; then has_ui=''; fi
  fi
  voice=${voice:-$VOICE@latest}
  if [ "${GITAGENT_SLIM:-}" = 1 ]; then has_ui=''; fi

  find_place
  set --
  if is_wanted $CORE "$core"; then set -- "$core"; fi
  if [ -n "$has_ui" ] && is_wanted $VOICE "$voice"; then set -- ${1+"$@"} "$voice"; fi
  if [ $# -gt 0 ]; then
    echo "Installing with npm..."
    npm install "${npm_options[@]}" --no-fund --no-audit --loglevel error -- "$@" </dev/null ||
      fail "npm could not install $*. Its own message is above."
  fi
  gitagent=$bin/gitagent
  "$gitagent" --version || fail "Gitagent is installed, but does not run. The cause is above."
  case ":$PATH:" in
    *":$bin:"*) ;;
    *) printf 'To run it by name, add this to your shell profile: export PATH="%s:%s"\n' "$bin" "\$PATH" ;;
  esac
}

# entry NAME FILE: the last value that the file gives it. The file is never run.
entry() {
  [ -f "$2" ] || return 0
  LC_ALL=C tr -d '\r\357\273\277' <"$2" |
    LC_ALL=C sed -nE "s/^[[:blank:]]*(export[[:blank:]]+)?$1[[:blank:]]*=[[:blank:]]*[\"']?([^\"'[:blank:]#][^\"'[:blank:]]*).*/\\2/p" |
    tail -n 1
}

# stored NAME: its value in the two .env files, of which the agent's wins.
stored() {
  local value=''
  [ -z "$folder" ] || value=$(entry "$1" "$folder/.env")
  printf '%s' "${value:-$(entry "$1" "$HOME/.gitagent/.env")}"
}

keep() { entries="$entries$1=$2"$'\n'; }

# get_key NAME PURPOSE [optional]: sets `answer` to the key, and asks only if it is nowhere yet.
get_key() {
  case $'\n'$entries in *$'\n'"$1="*) return 0 ;; esac
  answer=$(stored "$1")
  [ -z "$answer" ] || return 0
  answer=${!1:-}
  if [ -n "$answer" ]; then
    echo "$1 is taken from your shell."
  else
    ask "$1, $2 (typed unseen${3:+; Enter skips it})" '' -s || true
  fi
  case $answer in
    '') [ -n "${3:-}" ] || fail "This setup needs $1. Run the installer again and type it, or set that variable." ;;
    *[[:space:]\"\']*) fail "$1 cannot hold a blank or a quote. Run the installer again, and paste the key alone." ;;
    *) keep "$1" "$answer" ;;
  esac
}

# get_voice_key [optional]
get_voice_key() {
  [ -n "$has_ui" ] || return 0
  get_key "$(echo "$backend" | tr '[:lower:]' '[:upper:]')_API_KEY" "for the voice" "${1:-}"
}

# get_setting NAME PATTERN WHAT [QUESTION] [OPTION OF read]: sets `answer`, which may be empty. Only
# a terminal is asked, so that piped answers keep their order.
get_setting() {
  answer=$(stored "$1")
  [ -z "$answer" ] || return 0
  answer=${!1:-}
  if [ -n "$answer" ]; then
    [[ $answer =~ $2 ]] || fail "$1 in your shell is not $3."
    echo "$1 is taken from your shell."
  elif [ -t 0 ] && [ -n "${4:-}" ]; then
    while ask "$4" '' ${5:+"$5"} && [ -n "$answer" ] && ! [[ $answer =~ $2 ]]; do
      echo "That is not $3."
    done
  fi
  [ -z "$answer" ] || keep "$1" "$answer"
}

# set_up_telegram [QUESTION FOR THE TOKEN]
set_up_telegram() {
  [ -n "$has_ui" ] || return 0
  get_setting TELEGRAM_BOT_TOKEN '^[0-9]+:[A-Za-z0-9_-]{8,}$' "a bot's token" "${1:-}" -s
  [ -n "$answer" ] || return 0
  get_setting TELEGRAM_OWNER_ID '^[1-9][0-9]*$' "one numeric id" \
    "Your numeric Telegram id, as the bot's owner (Enter skips it)"
  [ -n "$answer" ] || echo "The bot has no owner yet. Write to it, and enter the id that it tells you under Settings."
  TELEGRAM_ALLOWED_USERS=${TELEGRAM_ALLOWED_USERS:-}
  TELEGRAM_ALLOWED_USERS=${TELEGRAM_ALLOWED_USERS// /,}
  get_setting TELEGRAM_ALLOWED_USERS '^[A-Za-z0-9_@*,]+$' "a list of usernames or ids"
  get_setting TELEGRAM_API_ROOT '^https?://[]A-Za-z0-9._:/[-]+$' "an address"
}

# get_model_key MODEL
get_model_key() {
  local provider name
  provider=$(echo "${1%%:*}" | tr '[:upper:]' '[:lower:]')
  case $provider in '' | ollama) return 0 ;; esac
  name=$("$gitagent" models --json "$provider:" 2>/dev/null |
    node -p 'JSON.parse(require("fs").readFileSync(0, "utf8")).find((it) => it.provider === process.argv[1])?.keyVariable ?? ""' "$provider" 2>/dev/null) || true
  # A server of one's own may need no key, and the clouds have other ways to sign in.
  case ${name:+listed}:$provider:$1 in
    :* | *://* | *:amazon-bedrock:* | *:google-vertex:*)
      get_key "${name:-$(printf %s "$provider" | tr '[:lower:]' '[:upper:]' | tr -c 'A-Z0-9' _)_API_KEY}" "for the model" optional
      ;;
    *) get_key "$name" "for the model" ;;
  esac
}

# Prints the id of a new agent at Lyzr. The key comes on stdin.
create_lyzr_agent() {
  node --no-warnings -e '
    const body = {
      name: "Gitagent",
      description: "The model behind a Gitagent agent",
      provider_id: "Anthropic",
      model: "anthropic/claude-sonnet-4-6",
      temperature: 0.7,
      top_p: 0.9,
    };
    fetch(process.argv[1] + "/v3/agents/", {
      method: "POST",
      headers: { "content-type": "application/json", "x-api-key": require("fs").readFileSync(0, "utf8") },
      body: JSON.stringify(body),
      redirect: "error",
      signal: AbortSignal.timeout(60000),
    }).then(async (response) => {
      if (!response.ok) throw new Error("it answered " + response.status + " " + response.statusText);
      const { agent_id, id } = await response.json();
      if (!/^[\w-]+$/.test(agent_id ?? id ?? "")) throw new Error("its answer has no id");
      console.log(String(agent_id ?? id));
    }).catch((error) => {
      console.log(error.cause?.message || error.message);
      process.exitCode = 1;
    }).then(() => process.exit());
  ' "$LYZR_URL"
}

lyzr_id() {
  local id
  id=$(stored GITAGENT_LYZR_AGENT_ID)
  printf '%s' "${id:-${GITAGENT_LYZR_AGENT_ID:-}}"
}

set_up_lyzr() {
  local key id
  get_key LYZR_API_KEY "for the model"
  key=$answer
  get_voice_key optional
  id=$(lyzr_id)
  if [ -z "$id" ]; then
    id=$(printf %s "$key" | create_lyzr_agent) ||
      fail "Lyzr did not create an agent: $id. Check the key, or choose another setup."
  fi
  keep GITAGENT_LYZR_AGENT_ID "$id"
  model=lyzr:$id@$LYZR_URL/v4
}

is_taken() {
  node -e 'require("net").createServer()
    .on("error", ({ code }) => process.exit(code === "EADDRINUSE" ? 0 : 1))
    .listen(Number(process.argv[1]), "127.0.0.1", () => process.exit(1))' "$1"
}

set_up_advanced() {
  # Until it is chosen, no folder's keys count.
  folder=''
  if [ -n "$has_ui" ]; then
    choose "Voice: 1 OpenAI, 2 Gemini" 1 '^[12]$' || true
    [ "$answer" = 1 ] || backend=gemini
    get_voice_key optional
  fi
  ask "The agent's folder" "$PWD" || true
  case $answer in
    \~ | \~/*) folder=$HOME${answer#\~} ;;
    /* | [A-Za-z]:*) folder=$answer ;;
    .) folder=$PWD ;;
    *) folder=$PWD/${answer#./} ;;
  esac
  choose "Model: 1 Claude Sonnet, 2 Claude Opus, or type provider:id or provider:id@url" 1 '^([12]|[A-Za-z][A-Za-z0-9._-]*:[^ ]+)$' || true
  case $answer in 1) model=$SONNET ;; 2) model=$OPUS ;; *) model=$answer ;; esac
  get_model_key "$model"
  while [ -n "$has_ui" ] && [ -z "$port" ]; do
    choose Port "${PORT:-3333}" '^[0-9]{1,5}$' || true
    if [ "$answer" -gt 65535 ]; then
      echo "A port is at most 65535."
    elif [ -t 0 ] && is_taken "$answer"; then
      echo "Port $answer is in use. Choose another."
    else
      port=$answer
    fi
    [ -t 0 ] || [ -n "$port" ] || fail "$answer is no port."
  done
  mkdir -p "${RECORD%/*}"
  printf 'version=1\nfolder=%s\nvoice=%s\nport=%s\n' "$folder" "$backend" "$port" >"$RECORD"
}

recorded() {
  if grep -qsx version=1 "$RECORD"; then sed -n "s/^$1=//p" "$RECORD"; fi
}

# Sets `folder` to an agent of an earlier run, if there is one to go on with.
has_earlier_setup() {
  local earlier
  [ -z "${GITAGENT_SETUP:-}" ] || return 1
  [ ! -f "$folder/agent.yaml" ] || return 0
  earlier=$(recorded folder)
  [ -n "$earlier" ] && [ -f "$earlier/agent.yaml" ] &&
    confirm "Go on with the agent in $earlier?" && folder=$earlier
}

resume() {
  local id
  heading "Going on with the agent in $folder"
  if [ "$(recorded folder)" = "$folder" ]; then
    backend=$(recorded voice) port=$(recorded port)
  elif [ -z "$(stored OPENAI_API_KEY)" ] && [ -n "$(stored GEMINI_API_KEY)" ]; then
    backend=gemini
  fi
  id=$(lyzr_id)
  if [ -n "$id" ]; then
    model=lyzr:$id@$LYZR_URL/v4
    return
  fi
  get_voice_key optional
  get_model_key "$("$gitagent" info --json --dir "$folder" 2>/dev/null |
    node -p 'JSON.parse(require("fs").readFileSync(0, "utf8")).model ?? ""' 2>/dev/null)"
}

set_up() {
  answer=${GITAGENT_SETUP:-}
  if [ -z "$answer" ]; then
    if [ -t 0 ]; then
      heading "How should the agent run?"
      echo "  1  Lyzr            a Lyzr key${has_ui:+; with an OpenAI key it also talks}"
      if [ -n "$has_ui" ]; then
        echo "  2  Voice and text  an OpenAI key for the voice, and an Anthropic key for Claude"
      else
        echo "  2  Voice and text  the same as 3, since the web UI is not installed"
      fi
      echo "  3  Text only       an Anthropic key for Claude"
      echo "  4  Advanced        choose the ${has_ui:+voice, the port, the }folder and any model"
    fi
    if ! choose Setup 1 '^[1-4]$'; then
      echo "Installed. In your project's folder, run: gitagent ${has_ui:+--voice}"
      exit 0
    fi
  fi
  case $answer in
    1) set_up_lyzr ;;
    2) get_voice_key && model=$SONNET && get_model_key $SONNET ;;
    3) model=$SONNET && get_model_key $SONNET ;;
    4) set_up_advanced ;;
    *) fail "GITAGENT_SETUP must be 1, 2, 3 or 4, not \"$answer\"." ;;
  esac
}

in_folder() { git -C "$folder" "$@"; }

make_repository() {
  mkdir -p "$folder" || fail "The folder $folder cannot be made."
  if in_folder rev-parse --git-dir >/dev/null 2>&1; then return; fi
  in_folder init --quiet
  [ ! -e "$folder/.gitignore" ] || return 0
  printf '%s\n' node_modules/ dist/ .gitagent/ .env >"$folder/.gitignore"
  set -- -c user.name=Gitagent -c user.email=gitagent@localhost
  if in_folder config user.email >/dev/null; then set --; fi
  in_folder add .gitignore
  in_folder ${1+"$@"} commit --quiet --no-verify --message "Initial commit" ||
    echo "The new .gitignore is not committed."
}

# Adds to .env, and leaves its other lines as they are.
save_keys() {
  local file=$folder/.env names
  [ -n "$entries" ] || [ -f "$file" ] || return 0
  if in_folder ls-files --error-unmatch .env >/dev/null 2>&1; then
    [ -n "$entries" ] || return 0
    fail "Git tracks $file, so keys saved there would be committed. In that folder, run: git rm --cached .env"
  fi
  if ! in_folder check-ignore --quiet .env; then
    (cd "$folder" && rules=$(git rev-parse --git-path info/exclude) &&
      mkdir -p "${rules%/*}" && printf '\n.env\n' >>"$rules")
    in_folder check-ignore --quiet .env || fail "A .gitignore in $folder has git keep .env. Remove that rule."
  fi
  [ ! -f "$file" ] || chmod 600 "$file"
  [ -n "$entries" ] || return 0
  names=$(printf %s "$entries" | cut -d= -f1 | paste -s -d '|' -)
  umask 077
  : >>"$file"
  file=$(node -p 'require("fs").realpathSync(process.argv[1])' "$file")
  rm -f "$file.new"
  LC_ALL=C sed -E "/^[[:blank:]]*(export[[:blank:]]+)?($names)[[:blank:]]*=/d" "$file" >"$file.new"
  [ -z "$(tail -c 1 "$file.new")" ] || echo >>"$file.new"
  printf %s "$entries" >>"$file.new"
  mv "$file.new" "$file"
}

# A new agent gets its model as it is created.
save_model() {
  [ -n "$model" ] && [ -f "$folder/agent.yaml" ] || return 0
  node -e 'const [core, dir, model] = process.argv.slice(1);
    require(core)
      .openAgent({ dir }).setModel(model).catch((error) => {
        console.error(error.message);
        process.exitCode = 1;
      })' "$modules/$CORE" "$folder" "$model" || fail "The model was not saved in $folder/agent.yaml."
}

start() {
  set -- --dir "$folder"
  if [ -n "$has_ui" ]; then set -- --voice "$backend" ${port:+--port "$port"} "$@"; fi
  heading "Ready"
  echo "  Agent      $folder"
  echo "  Model      ${model:-as in its agent.yaml}"
  [ -z "$entries" ] || echo "  Keys       $folder/.env, which only you can read and git ignores"
  printf '  Next time  gitagent'
  printf ' %q' "$@"
  printf '\n\n'
  if [ -n "$model" ]; then set -- --model "$model" "$@"; fi
  exec "$gitagent" "$@"
}

main() {
  if [ -t 1 ] && [ -z "${NO_COLOR:-}" ] && [ "${TERM:-}" != dumb ]; then
    bold=$'\033[1m' plain=$'\033[0m'
  fi
  [ $# = 0 ] || fail "The installer takes no arguments. Its settings are variables, such as GITAGENT_SLIM=1."
  heading "Gitagent"
  check_programs
  install_packages
  if has_earlier_setup; then
    resume
    set_up_telegram
  else
    set_up
    set_up_telegram "TELEGRAM_BOT_TOKEN, from @BotFather, to chat in Telegram (typed unseen; Enter skips it)"
    save_model
  fi
  make_repository
  (save_keys)
  start
}

# Under `curl … | bash` stdin is this script, so the answers come from the terminal if there is one.
if ! [ -e "${BASH_SOURCE[0]:-}" ] && ! [ -t 0 ] && [ -z "${BASH_EXECUTION_STRING:-}" ]; then
  if (: </dev/tty) 2>/dev/null; then main ${1+"$@"} </dev/tty; else main ${1+"$@"} </dev/null; fi
else
  main ${1+"$@"}
fi
