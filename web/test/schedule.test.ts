import assert from "node:assert/strict";
import { test } from "node:test";
import { Schedule, type Trigger, type Outcome } from "../src/api/schedule";

/** After these attempts, each of so many seconds, how many seconds pass until the trigger has it asked again. */
function backoff(attempts: [number, Outcome][], trigger: Trigger, polled = true): number {
  const schedule = new Schedule(polled);
  let now = 0;
  for (const [seconds, outcome] of attempts) {
    schedule.begin(now);
    assert.equal(schedule.isDue(now, trigger), false, "it is asked once at a time");
    schedule.end((now += seconds * 1000), outcome);
  }
  for (let seconds = 0; seconds < 300; seconds++)
    if (schedule.isDue(now + seconds * 1000, trigger)) return seconds;
  return Infinity;
}
const answer = (seconds: number): [number, Outcome] => [seconds, "success"];

test("a costly query backs off, and one that met a stall does not", () => {
  assert.equal(backoff([answer(3), answer(3)], "poll"), 12);
  assert.equal(backoff([answer(50), answer(50)], "poll"), 30);
  assert.equal(backoff([answer(0), answer(59)], "poll"), 0);
  assert.equal(backoff([answer(0), [60, "unavailable"], answer(10)], "poll"), 0);
  assert.equal(backoff([answer(3), [60, "unavailable"]], "poll"), 0);
});

test("a view that is not live asks again only after a temporary failure", () => {
  const outcomes = ["success", "client_error", "server_error", "unavailable"] as const;
  assert.deepEqual(
    outcomes.map((outcome) => backoff([[1, outcome]], "retry", false)),
    [Infinity, Infinity, 0, 0],
  );
});

test("a query is behind from the first upload that its reply lacks", () => {
  const schedule = new Schedule(false);
  schedule.begin(0);
  schedule.isDue(1000, "upload");
  schedule.end(2000, "success");
  assert.equal(schedule.delay(3000), 2000);
  schedule.begin(3000);
  schedule.end(63_000, "unavailable");
  assert.equal(schedule.delay(63_000), 62_000);
  schedule.begin(64_000);
  schedule.end(65_000, "success");
  assert.equal(schedule.delay(999_000), 0);
  assert.equal(schedule.isDue(999_000, "poll"), false);
});

test("a query of low priority backs off, and does not make the page late", () => {
  const schedule = new Schedule(true, true);
  schedule.begin(0);
  schedule.end(0, "success");
  assert.deepEqual([schedule.isDue(19_000, "poll"), schedule.delay(19_000)], [false, 0]);
  assert.deepEqual([schedule.isDue(1000, "user"), schedule.isDue(20_000, "poll")], [true, true]);
});
