/** A connection that can load extensions, such as one from better-sqlite3. */
export interface Database {
  loadExtension(path: string): unknown;
}

/** Loads the extension into the connection. */
export function load(db: Database): void;

/** The path of the extension's library, for any host that can load one. */
export function getLoadablePath(): string;
