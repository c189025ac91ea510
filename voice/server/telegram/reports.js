// Sends the owner the results of schedules. They are read from the core's logs, so none is cut
// short, and none is missed because another process ran the job or the bot was down.

/** After a long absence, a job that runs every minute must not flood the chat. */
const MAX_LATE = 10;

/**
 * @param {import("./bot.js").Bot} bot
 */
export async function reportSchedules(bot) {
  const { agent, home, state } = bot;
  if (!bot.people.owner) return;
  if (!state.reported[home]) {
    // What ran before there was an owner is not news.
    state.reported[home] = bot.startedAt;
    bot.commit();
  }
  for (const { id, lastRunAt } of await agent.service.schedules().catch(() => [])) {
    const key = `${home}/${id}`;
    const isNew = (/** @type {string} */ time) =>
      Date.parse(time) > (state.reported[key] ?? state.reported[home] ?? 0);
    if (!lastRunAt || !isNew(lastRunAt)) continue;
    const runs = await agent.service.scheduleRuns(id, { limit: MAX_LATE }).catch(() => []);
    const { owner } = bot.people;
    if (!owner || bot.signal.aborted) return;
    for (const { startedAt, success, result } of runs.reverse()) {
      if (!isNew(startedAt)) continue;
      const text = `Schedule ${id}${success ? "" : " failed"}:\n\n${result}`;
      bot.outbox.add({ chat: owner }, text, success ? "markdown" : "plain");
      state.reported[key] = Date.parse(startedAt);
      bot.commit();
    }
  }
}
