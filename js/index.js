const { query } = require("./query.js");
const { tool, buildTool, getToolMetadata } = require("./tools.js");

module.exports = { query, tool, buildTool, getToolMetadata };
