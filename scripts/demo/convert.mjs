// Turns a SmolLM2 checkpoint into the GGUF file that llama.cpp loads.
// llama.cpp's own converter would need Python and PyTorch.

import { closeSync, openSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { F32, Q8_0 } from "./encodings.mjs";
import { value, writeGguf } from "./gguf.mjs";
import { readTensors } from "./safetensors.mjs";

const TOKEN_TYPE = { normal: 1, control: 3 };

/** @type {Record<string, string | undefined>} */
const GGUF_NAMES = {
  embed_tokens: "token_embd",
  norm: "output_norm",
  input_layernorm: "attn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  post_attention_layernorm: "ffn_norm",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
};

/** @typedef {Record<string, number>} Config */
/**
 * @typedef {object} Tokenizer
 * @property {{ vocab: Record<string, number>, merges: string[] }} model
 * @property {{ id: number, special: boolean }[]} added_tokens
 */

/**
 * @param {string} folder Holds config.json, tokenizer.json and model.safetensors.
 * @param {string} path Appears only once it is whole.
 * @param {(fraction: number) => void} [onProgress]
 */
export function convert(folder, path, onProgress) {
  /** @type {Config} */
  const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
  /** @type {Tokenizer} */
  const tokenizer = JSON.parse(readFileSync(join(folder, "tokenizer.json"), "utf8"));
  const metadata = { ...describeNetwork(config), ...describeTokenizer(tokenizer, config) };

  const partial = `${path}.part`;
  const weights = openSync(join(folder, "model.safetensors"), "r");
  try {
    const tensors = readTensors(weights).map((source) => toGgufTensor(source, config));
    writeGguf(partial, metadata, tensors, onProgress);
    renameSync(partial, path);
  } finally {
    closeSync(weights);
    rmSync(partial, { force: true });
  }
}

/** @param {Config} config */
function describeNetwork(config) {
  return {
    "general.architecture": value.string("llama"),
    "llama.block_count": value.u32(config.num_hidden_layers),
    "llama.context_length": value.u32(config.max_position_embeddings),
    "llama.embedding_length": value.u32(config.hidden_size),
    "llama.feed_forward_length": value.u32(config.intermediate_size),
    "llama.attention.head_count": value.u32(config.num_attention_heads),
    "llama.attention.head_count_kv": value.u32(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": value.f32(config.rms_norm_eps),
    "llama.rope.freq_base": value.f32(config.rope_theta),
  };
}

/**
 * @param {Tokenizer} tokenizer
 * @param {Config} config
 */
function describeTokenizer({ model, added_tokens }, config) {
  /** @type {string[]} */
  const tokens = [];
  for (const [text, id] of Object.entries(model.vocab)) tokens[id] = text;
  const types = tokens.map(() => TOKEN_TYPE.normal);
  for (const { id, special } of added_tokens) if (special) types[id] = TOKEN_TYPE.control;
  return {
    "tokenizer.ggml.model": value.string("gpt2"),
    "tokenizer.ggml.pre": value.string("smollm"),
    "tokenizer.ggml.tokens": value.strings(tokens),
    "tokenizer.ggml.token_type": value.i32s(types),
    "tokenizer.ggml.merges": value.strings(model.merges),
    "tokenizer.ggml.bos_token_id": value.u32(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": value.u32(config.eos_token_id),
    "tokenizer.ggml.add_bos_token": value.bool(false),
  };
}

/**
 * @param {import("./safetensors.mjs").SourceTensor} source
 * @param {Config} config
 * @returns {import("./gguf.mjs").Tensor}
 */
function toGgufTensor({ name, shape, readRow }, config) {
  const [, layer, part = ""] = /^model\.(?:layers\.(\d+)\.)?(.+)\.weight$/.exec(name) ?? [];
  const role = GGUF_NAMES[part];
  if (!role) throw new Error(`Tensor ${name} is not part of a SmolLM2 model`);
  const isVector = shape.length === 1;
  const isRotary = role === "attn_q" || role === "attn_k";
  const headSize = config.hidden_size / config.num_attention_heads;
  return {
    name: layer ? `blk.${layer}.${role}.weight` : `${role}.weight`,
    rows: isVector ? 1 : shape[0],
    columns: isVector ? shape[0] : shape[1],
    encoding: isVector ? F32 : Q8_0,
    readRow: isRotary ? (row) => readRow(rotarySourceRow(row, headSize)) : readRow,
  };
}

/**
 * Rotary embeddings turn pairs of rows. The checkpoint pairs a head's first half with its second
 * half, while llama.cpp pairs neighbours.
 * @param {number} row
 * @param {number} headSize
 */
function rotarySourceRow(row, headSize) {
  const inHead = row % headSize;
  return row - inHead + Math.floor(inHead / 2) + (inHead % 2) * (headSize / 2);
}
