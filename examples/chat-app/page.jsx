import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useCallback, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

/**
 * @typedef {{ id: string, messages: any[] }} OpenChat
 * @typedef {{ chats: { id: string, title: string }[], memory: string[] }} Me
 */

/** @type {(user: string, path: string, method?: string) => Promise<any>} */
async function api(user, path, method) {
  const response = await fetch(`/api/${path}`, { method, headers: { "x-user": user } });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @returns {OpenChat} */
const newChat = () => ({ id: crypto.randomUUID(), messages: [] });

/** @param {{ user: string, open: OpenChat, onFinish: () => void }} props */
function Chat({ user, open, onFinish }) {
  const chat = useChat({
    ...open,
    transport: new DefaultChatTransport({ headers: { "x-user": user } }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onFinish,
  });
  const isBusy = chat.status === "submitted" || chat.status === "streaming";
  /** @param {any} part */
  function show(part) {
    if (part.type === "text") return part.text;
    if (part.type !== "dynamic-tool") return null;
    const call = <code>{`${part.toolName} ${JSON.stringify(part.input)}`}</code>;
    const answer = (/** @type {boolean} */ approved) => () =>
      chat.addToolApprovalResponse({ id: part.approval.id, approved });
    if (part.state !== "approval-requested")
      return (
        <>
          {call} {part.state === "output-denied" ? "Denied" : (part.output ?? part.errorText)}
        </>
      );
    return (
      <>
        {call}{" "}
        <button type="button" onClick={answer(true)}>
          Approve
        </button>{" "}
        <button type="button" onClick={answer(false)}>
          Deny
        </button>
      </>
    );
  }
  const rows = chat.messages.flatMap(({ id, role, parts }) =>
    parts.map((part, index) => ({ key: `${id}-${index}`, role, content: show(part) })),
  );
  return (
    <>
      {rows.map(
        ({ key, role, content }) =>
          content && (
            <p key={key} className={role}>
              {content}
            </p>
          ),
      )}
      {chat.error && <p role="alert">{chat.error.message}</p>}
      <form action={(fields) => void chat.sendMessage({ text: String(fields.get("text")) })}>
        <input name="text" aria-label="Message" required />
        <button type="submit" disabled={isBusy}>
          Send
        </button>
        {isBusy && (
          <button type="button" onClick={chat.stop}>
            Stop
          </button>
        )}
      </form>
    </>
  );
}

/** @param {{ user: string }} props */
function Account({ user }) {
  const [me, setMe] = useState(/** @type {Me} */ ({ chats: [], memory: [] }));
  const [open, setOpen] = useState(newChat);
  const refresh = useCallback(() => void api(user, "me").then(setMe, alert), [user]);
  useEffect(refresh, [refresh]);
  const load = (/** @type {string} */ id) =>
    api(user, `chat?id=${encodeURIComponent(id)}`).then(
      (messages) => setOpen({ id, messages }),
      alert,
    );
  const erase = () => api(user, "me", "DELETE").then(() => location.reload(), alert);
  return (
    <>
      <nav aria-label="Chats">
        <button type="button" onClick={() => setOpen(newChat())}>
          New chat
        </button>
        {me.chats.map(({ id, title }) => (
          <button type="button" key={id} aria-current={id === open.id} onClick={() => load(id)}>
            {title}
          </button>
        ))}
      </nav>
      <Chat key={open.id} user={user} open={open} onFinish={refresh} />
      <h2>What it remembers of you</h2>
      <p>{me.memory.join("\n") || "Nothing yet."}</p>
      <button type="button" onClick={() => confirm("Delete all your chats and memory?") && erase()}>
        Delete my data
      </button>
    </>
  );
}

function App() {
  const [user, setUser] = useState("customer-1");
  return (
    <>
      <h1>Tea shop</h1>
      <label>
        Signed in as{" "}
        <select onChange={(event) => setUser(event.target.value)}>
          <option>customer-1</option>
          <option>customer-2</option>
        </select>
      </label>
      <Account key={user} user={user} />
    </>
  );
}

createRoot(/** @type {Element} */ (document.querySelector("main"))).render(<App />);
