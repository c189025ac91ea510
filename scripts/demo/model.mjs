// Gets the demo's model as a GGUF file.

import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { convert } from "./convert.mjs";
import { download } from "./download.mjs";

// The smallest of its family that calls a tool reliably. Apache-2.0, and not gated.
const REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct";
const REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951";
const FILES = [
  {
    name: "config.json",
    size: 846,
    sha256: "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee",
  },
  {
    name: "tokenizer.json",
    size: 2_104_556,
    sha256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
  },
  {
    name: "model.safetensors",
    size: 723_674_912,
    sha256: "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e",
  },
];

/**
 * @param {import("./local-model.mjs").Setup} setup
 * @returns {Promise<string>} The file's path.
 */
export async function ensureModel({ cacheDir, env, progress }) {
  const checkpoint = join(cacheDir, `smollm2-${REVISION.slice(0, 7)}`);
  const gguf = `${checkpoint}-q8_0.gguf`;
  if (existsSync(gguf)) return gguf;

  const endpoint = (env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  const total = FILES.reduce((sum, file) => sum + file.size, 0);
  progress.step(`Downloading ${REPOSITORY} (${Math.round(total / 1e6)} MB)`);
  await mkdir(checkpoint, { recursive: true });
  let done = 0;
  for (const { name, size, sha256 } of FILES) {
    const url = `${endpoint}/${REPOSITORY}/resolve/${REVISION}/${name}`;
    await download({ url, size, sha256 }, join(checkpoint, name), {
      env,
      onProgress: (fraction) => progress.advance((done + fraction * size) / total),
    });
    done += size;
  }

  progress.step("Converting it for llama.cpp");
  convert(checkpoint, gguf, progress.advance);
  await rm(checkpoint, { recursive: true });
  return gguf;
}
