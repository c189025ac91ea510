// Written by `npm run types` from the Rust types. Change those instead.

exports.DATA_OPTIONS = ["agent","cwd","stateDir","dir","ref","user","sharedMemory","apiKeys","model","effort","providerOptions","headers","webSearch","env","systemPrompt","systemPromptSuffix","mcpServers","replaceBuiltinTools","allowedTools","disallowedTools","maxTurns","maxBudgetUsd","sessionId","resume","approvals","continue","forkSession","sessionKind","outputFormat","persistSession","permissionMode","permissions","repo"];
exports.REPO_OPTIONS = ["url","token","dir","session","trust"];
