import assert from "node:assert/strict";
import { test } from "node:test";
import { Schedule, type Cue, type Ending } from "../src/api/schedule";

/** After these attempts, each of so many seconds, how many seconds pass until the cue has it asked again. */
function rest(attempts: [number, Ending][], cue: Cue, polled = true): number {
  const schedule = new Schedule(polled);
  let now = 0;
  for (const [seconds, ending] of attempts) {
    schedule.begin(now);
    assert.equal(schedule.isDue(now, cue), false, "it is asked once at a time");
    schedule.end((now += seconds * 1000), ending);
  }
  for (let seconds = 0; seconds < 300; seconds++)
    if (schedule.isDue(now + seconds * 1000, cue)) return seconds;
  return Infinity;
}
const answer = (seconds: number): [number, Ending] => [seconds, "answer"];

test("a costly query rests, and one that met a stall does not", () => {
  assert.equal(rest([answer(3), answer(3)], "beat"), 12);
  assert.equal(rest([answer(50), answer(50)], "beat"), 30);
  assert.equal(rest([answer(0), answer(59)], "beat"), 0);
  assert.equal(rest([answer(0), [60, "away"], answer(10)], "beat"), 0);
  assert.equal(rest([answer(3), [60, "away"]], "beat"), 0);
});

test("a view that is not live asks again only for what may have passed", () => {
  const endings = ["answer", "refusal", "fault", "away"] as const;
  assert.deepEqual(
    endings.map((ending) => rest([[1, ending]], "retry", false)),
    [Infinity, Infinity, 0, 0],
  );
});

test("a query is behind from the first news that its answer lacks", () => {
  const schedule = new Schedule(false);
  schedule.begin(0);
  schedule.isDue(1000, "upload");
  schedule.end(2000, "answer");
  assert.equal(schedule.delay(3000), 2000);
  schedule.begin(3000);
  schedule.end(63_000, "away");
  assert.equal(schedule.delay(63_000), 62_000);
  schedule.begin(64_000);
  schedule.end(65_000, "answer");
  assert.equal(schedule.delay(999_000), 0);
  assert.equal(schedule.isDue(999_000, "beat"), false);
});

test("an occasional query rests, and does not make the page late", () => {
  const schedule = new Schedule(true, true);
  schedule.begin(0);
  schedule.end(0, "answer");
  assert.deepEqual([schedule.isDue(19_000, "beat"), schedule.delay(19_000)], [false, 0]);
  assert.deepEqual([schedule.isDue(1000, "user"), schedule.isDue(20_000, "beat")], [true, true]);
});
