import { useLayoutEffect, useState } from "preact/hooks";
import { commands } from "../api/routes";
import type { ModuleVersion } from "../api/types";
import { nameError, nameFromFile } from "../lib/draft";
import { size } from "../lib/format";
import { Button, toast, useChange } from "./actions";
import { Errors, TextField } from "./fields";
import { Icon } from "./Icon";
import { Notice } from "./layout";

const MAX_BYTES = 128 * 1024 ** 2;

/** Takes a file dropped anywhere on the page, where a near miss would otherwise leave the console. */
function useDroppedFile(onFile: (file?: File) => void): boolean {
  const [dragging, setDragging] = useState(false);
  useLayoutEffect(() => {
    const onDrag = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setDragging(event.type === "dragover");
      if (event.type === "drop") onFile(event.dataTransfer.files[0]);
    };
    const stop = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, onDrag, { signal: stop.signal });
    return () => stop.abort();
  }, [onFile]);
  return dragging;
}

/** `module` is the name to offer; without it, the file's. */
export function Uploader({
  module,
  onChosen,
  onStored,
}: {
  module?: string;
  onChosen?: (file?: string) => void;
  onStored?: (stored: ModuleVersion) => void;
}) {
  const [file, setFile] = useState<File>();
  const [name, setName] = useState("");
  const [sent, setSent] = useState(0);
  const [failure, setFailure] = useState("");
  const { busy, apply } = useChange();

  const choose = (chosen?: File) => {
    if (busy) return;
    const tooLarge = chosen && chosen.size > MAX_BYTES;
    setFailure(
      tooLarge ? `${chosen.name} is ${size(chosen.size)}. A module may be ${size(MAX_BYTES)} at most.` : "",
    );
    setFile(tooLarge ? undefined : chosen);
    setName(module || nameFromFile(chosen?.name ?? ""));
  };
  useLayoutEffect(() => onChosen?.(file?.name), [file]);
  const dragging = useDroppedFile(choose);
  const badName = nameError(name);

  const upload = (chosen: File) => {
    const send = async () => {
      setFailure("");
      setSent(0);
      const { created, reply } = await commands.upload(name, chosen, setSent);
      toast(`${created ? "Stored" : "These bytes are stored already"} as ${reply.name} v${reply.version}.`);
      onStored?.(reply);
    };
    void apply(
      send,
      () => setFile(undefined),
      (error) => setFailure(error.message),
    );
  };

  return (
    <div class="stack tight">
      {file ? (
        <div class="upload stack tight">
          <p>
            <strong>{file.name}</strong> <span class="muted">{size(file.size)}</span>
          </p>
          <div class="row top">
            <Errors.Provider value={badName ? { name: badName } : {}}>
              <TextField label="Module name" field="name" value={name} onChange={setName} disabled={busy} />
            </Errors.Provider>
            <div class="row beside-field">
              <Button
                kind="primary"
                icon="upload"
                busy={busy}
                disabled={Boolean(badName)}
                onClick={() => upload(file)}
              >
                Upload
              </Button>
              <Button disabled={busy} onClick={() => choose()}>
                Cancel
              </Button>
            </div>
          </div>
          {busy && (
            <label class="progress">
              <progress value={sent} />
              {sent < 1 ? `Sent ${Math.floor(sent * 100)}%` : "Checking and compiling…"}
            </label>
          )}
        </div>
      ) : (
        <label class="drop" data-dragging={dragging}>
          <Icon name="upload" />
          <span>
            Drop a <code>.wasm</code> file, or <span class="link">choose one</span>
          </span>
          <input
            type="file"
            accept=".wasm"
            class="unseen"
            onChange={(event) => choose(event.currentTarget.files?.[0])}
          />
        </label>
      )}
      {failure && <Notice tone="bad">{failure}</Notice>}
    </div>
  );
}
