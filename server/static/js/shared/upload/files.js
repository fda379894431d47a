// Taking files from a drop or a picker, each with its path.

async function filesUnder(entry) {
  if (entry.isFile)
    return [{ file: await new Promise((ok, fail) => entry.file(ok, fail)), path: entry.fullPath.slice(1) }];
  const reader = entry.createReader();
  const found = [];
  // A reader gives a hundred entries at a time.
  for (let some; (some = await new Promise((ok, fail) => reader.readEntries(ok, fail))).length;) {
    found.push(await Promise.all(some.map(filesUnder)));
  }
  return found.flat(2);
}

const picked = (file) => ({ file, path: file.webkitRelativePath || file.name });

export async function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const read = (item, entry = item.webkitGetAsEntry()) => (entry ? filesUnder(entry) : picked(item.getAsFile()));
  return (await Promise.all(items.map((item) => read(item)))).flat();
}

/** The input is emptied, so that the same files can be picked again. */
export function onPicked(input, handle) {
  input.onchange = () => {
    handle([...input.files].map(picked));
    input.value = "";
  };
}

// A hidden file is sent by name alone: the server leaves it out and counts it, and its secrets stay here.
const HIDDEN = /(^|\/)\.(?![^/]*\/(cur|new)\/[^/]+$)/;
const withoutSecrets = ({ file, path }) => ({ file: HIDDEN.test(path) ? new Blob() : file, path });

/** In the order in which the server reads a folder, so that the same file wins whatever the batches are. */
const byPath = (one, other) => (one.path.replaceAll("/", "\0") < other.path.replaceAll("/", "\0") ? -1 : 1);

export const readyToSend = (files) => files.map(withoutSecrets).sort(byPath);

export function formOf(files) {
  const form = new FormData();
  for (const { file, path } of files) form.append("file", file, path);
  return form;
}
