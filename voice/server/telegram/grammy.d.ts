// grammY's own types name these, and nothing that we use of it does.

declare module "node-fetch";
type Body = Response;
type BodyInit = unknown;
