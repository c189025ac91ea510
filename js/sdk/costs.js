// Adds up token counts and money by model, in the shape that `Query.costs()` has.

/** @typedef {import("../../index").ModelUsage} ModelUsage */

/** @param {boolean | undefined} isUnknown */
const flag = (isUnknown) => (isUnknown ? { costUnknown: true } : {});

class CostTracker {
  /** @type {Map<string, ModelUsage>} */
  #byModel = new Map();
  #startTime = Date.now();

  /** @type {import("../../index").CostTracker["add"]} */
  add(model, usage) {
    const sum = this.#byModel.get(model);
    const { inputTokens, outputTokens } = usage;
    this.#byModel.set(model, {
      inputTokens: (sum?.inputTokens ?? 0) + inputTokens,
      outputTokens: (sum?.outputTokens ?? 0) + outputTokens,
      cacheReadTokens: (sum?.cacheReadTokens ?? 0) + (usage.cacheReadTokens ?? 0),
      cacheWriteTokens: (sum?.cacheWriteTokens ?? 0) + (usage.cacheWriteTokens ?? 0),
      totalTokens: (sum?.totalTokens ?? 0) + (usage.totalTokens ?? inputTokens + outputTokens),
      costUsd: (sum?.costUsd ?? 0) + (usage.costUsd ?? 0),
      ...flag(sum?.costUnknown || usage.costUnknown),
      requests: (sum?.requests ?? 0) + 1,
    });
  }

  /** @returns {import("../../index").SessionCosts} */
  get() {
    const models = [...this.#byModel];
    /** @param {Exclude<keyof ModelUsage, "costUnknown">} field */
    const total = (field) => models.reduce((sum, [, usage]) => sum + usage[field], 0);
    return {
      totalCostUsd: total("costUsd"),
      ...flag(models.some(([, usage]) => usage.costUnknown)),
      totalInputTokens: total("inputTokens"),
      totalOutputTokens: total("outputTokens"),
      totalRequests: total("requests"),
      startTime: this.#startTime,
      modelUsage: Object.fromEntries(models.map(([model, usage]) => [model, { ...usage }])),
    };
  }

  reset() {
    this.#byModel.clear();
    this.#startTime = Date.now();
  }
}

module.exports = { CostTracker };
