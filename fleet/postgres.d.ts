import type { Store } from "@open-gitagent/gitagent";

/**
 * A store in the tables `gitagent_v1_*`, which it creates at first use. Each agent needs a database
 * or a schema of its own.
 * @param database A connection string, or a `pg.Pool`, which `close` then leaves open.
 */
export function postgresStore(database: string | Pool): Store & { close(): Promise<void> };

interface Pool {
  query(text: string, values?: unknown[]): Promise<{ rows: any[] }>;
  on(event: "error", listener: () => void): unknown;
  end(): Promise<void>;
}
