/** The parts of the reply of /deploys that the page reads. */
import * as v from "valibot";

const side = v.object({ value: v.string(), from_ms: v.number(), until_ms: v.number() });

const deploy = v.object({
  time_ms: v.number(),
  kind: v.picklist(["deploy", "rollout", "rollback"]),
  label: v.string(),
  base: side,
  current: side,
});
export type Deploy = v.InferOutput<typeof deploy>;

export const deploysReply = v.pipe(
  v.object({ deploys: v.array(deploy) }),
  v.transform(({ deploys }) => deploys),
);
