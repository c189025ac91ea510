// Makings of large input, and what the cases share.

export const MB = 2 ** 20;
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

const within = (path) => `mkdir -p "$(dirname ${path})"`;
/** Shell lines. A vast file is larger than the memory that there is, and takes no room on disk. */
export const vast = (path, size = "8G") => `${within(path)}; truncate -s ${size} ${path}`;
export const pipe = (path) => `${within(path)}; mkfifo ${path}`;
export const device = (path) => `${within(path)}; ln -s /dev/zero ${path}`;

/** A small call that has guards asked and an edit recorded. */
export const write = () => ["write", { path: "new", content: "x" }];
