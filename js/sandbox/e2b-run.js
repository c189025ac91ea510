// Runs one program in a VM as the engine would run it here.

const { randomUUID } = require("node:crypto");

const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** How long past a program's time a VM may take to say that it was killed. */
const GRACE_SECONDS = 30;

/** @param {number} seconds */
const asDelay = (seconds) => Math.min(Math.ceil(seconds * 1000), LONGEST_TIMER_MS);

/** @param {string} word */
const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/**
 * Output goes to files: a pipe would hold the call open for as long as a background process lives,
 * and the SDK would keep all of it, as text.
 * @param {import("e2b").Sandbox} vm
 * @param {import("../engine/protocol").VmProgram} program
 * @param {AbortSignal} signal
 * @returns {Promise<{ code: number | null, stdout: string, stderr: string }>} Streams in base64.
 */
async function run(vm, { argv, cwd, input, seconds, merged, keep }, signal) {
  const stem = `/tmp/gitagent-${randomUUID()}`;
  if (input) await vm.files.write(`${stem}.in`, new Blob([Buffer.from(input, "base64")]));
  signal.throwIfAborted();
  const script = `
    touch ${stem}.in ${stem}.out ${stem}.err
    set -m
    (cd ${quote(cwd)} && exec ${argv.map(quote).join(" ")}) <${stem}.in >${stem}.out 2>${merged ? "&1" : `${stem}.err`} &
    echo $! >${stem}.pid
    [ ! -e ${stem}.stop ] || kill -s KILL -- -$!
    wait $!
    printf '\\n%s' $?
    ends() { head -c ${keep} $1; tail -c +${keep + 1} $1 | tail -c ${keep}; }
    for stream in out err; do printf ' '; ends ${stem}.$stream | base64 -w0; done
    rm -f ${stem}.*`;

  let isStopped = false;
  const stop = () => {
    isStopped = true;
    const kill = `touch ${stem}.stop; kill -s KILL -- -$(cat ${stem}.pid)`;
    // It fails if the program has ended or not yet begun, or the VM is gone.
    vm.commands.run(kill).catch(() => {});
  };
  const timer = setTimeout(stop, asDelay(seconds));
  signal.addEventListener("abort", stop);
  try {
    const timeoutMs = asDelay(seconds + GRACE_SECONDS);
    const printed = (await vm.commands.run(script, { timeoutMs })).stdout;
    // A login shell's profile may print lines of its own first.
    const [code, stdout, stderr] = printed.slice(printed.lastIndexOf("\n") + 1).split(" ");
    return { code: isStopped ? null : Number(code), stdout, stderr };
  } catch (error) {
    if (!isStopped) throw error;
    return { code: null, stdout: "", stderr: "" };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}

module.exports = { asDelay, run };
