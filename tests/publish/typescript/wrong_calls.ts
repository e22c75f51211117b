/** Never run. The compiler fails on a line that is marked as wrong and that it accepts. */

import { Client, CodedError, type computer } from "deskspec-client";
import * as odd from "./odd/src/index.js";
import * as rich from "./rich/src/index.js";

export async function own(client: Client, error: unknown) {
  // @ts-expect-error: a wrong type
  await client.computer.click({ x: "1", y: 2 });
  // @ts-expect-error: an unknown argument
  await client.computer.click({ z: 1 });
  // @ts-expect-error: a missing argument
  await client.computerExec.run({ argv: ["ls"] });
  // @ts-expect-error: no arguments, where some are required
  await client.computerExec.run();
  // @ts-expect-error: a request's enum is closed
  await client.computer.screenshot({ format: "gif" });
  // @ts-expect-error: an argument, where none is taken
  await client.core.dataReset({ all: true });
  // @ts-expect-error: the fields of another form
  await client.core.dataAdd({ parts: [{ kind: "text", data: {} }] });
  // @ts-expect-error: a field that the response lacks
  (await client.computer.screenshot()).colours;
  // @ts-expect-error: it may be null
  (await client.computerExec.run({ argv: ["ls"], request_id: "1" })).exit_code.toFixed();
  // @ts-expect-error: a misspelt code
  CodedError.is(error, "stale_frames");
  "added by a newer server" satisfies computer.InputResult["applied"];
}

export async function others(library: rich.Client, client: odd.Client, error: unknown) {
  await library.library.amend({ needed: "a", needed_or_null: null, optional_or_null: null });
  // @ts-expect-error: null isn't absent
  await library.library.amend({ needed: "a", needed_or_null: null, optional: null });
  // @ts-expect-error: absent isn't null
  await library.library.amend({ needed: "a" });
  await library.library.import({ class: "a", "content-length": 1, "": "b", 'say "hi"': "c" });
  await library.library.shelfFill({ parts: [{ kind: "text", text: "a" } satisfies rich.deskspec.core.Part] });
  // @ts-expect-error: the core's types are as strict as the spec's own
  await library.library.shelfFill({ parts: [{ kind: "sound" }] });
  (await library.library.look()).image_?.data satisfies Uint8Array | undefined;
  await library.class_.extension();
  rich.CodedError.is(error, "overdue", "lost", "unauthorized");

  await client.app_.then_({ new: "a" });
  (await client.app_.constructor_({ level: 1, extra: true })).display?.width satisfies number | undefined;
  await client.app_.step_1();
  "ace" satisfies odd.core.Card;
}
