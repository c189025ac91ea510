// A draft's attachments, in the browser's database, so that they outlast a reload.

const [DATABASE, STORE] = ["gitagent", "attachments"];

/** @type {<T>(request: IDBRequest<T>) => Promise<T>} */
const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @type {Promise<IDBDatabase> | undefined} */
let database;

async function open() {
  const onupgradeneeded = (/** @type {Event} */ { target }) =>
    /** @type {IDBOpenDBRequest} */ (target).result.createObjectStore(STORE);
  database ??= result(Object.assign(indexedDB.open(DATABASE, 1), { onupgradeneeded }));
  return (await database).transaction(STORE, "readwrite").objectStore(STORE);
}

/**
 * A browser may have no room, or no database. The files then last as long as the page.
 * @type {(act: (store: IDBObjectStore) => IDBRequest) => Promise<File[] | undefined>}
 */
const use = (act) =>
  open()
    .then((store) => result(act(store)))
    .catch(() => undefined);

/** @param {string} key */
export const loadFiles = async (key) => (await use((store) => store.get(key))) ?? [];

/** @type {(key: string, files: File[]) => Promise<unknown>} */
export const storeFiles = (key, files) =>
  use((store) => (files.length > 0 ? store.put(files, key) : store.delete(key)));

export const forgetFiles = () => use((store) => store.clear());
