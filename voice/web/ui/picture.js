import { useEffect, useState } from "preact/hooks";
import { fileBytes } from "../core/api.js";
import { html } from "../core/html.js";

/**
 * An image from the agent's folder, or nothing if it is gone.
 * @param {{ path: string }} props
 */
export function Picture({ path }) {
  const [url, setUrl] = useState("");
  useEffect(() => {
    const made = fileBytes(path).then(URL.createObjectURL, () => "");
    made.then(setUrl);
    return () => void made.then(URL.revokeObjectURL);
  }, [path]);
  return url ? html`<img src=${url} alt=${path} onError=${() => setUrl("")} />` : null;
}
