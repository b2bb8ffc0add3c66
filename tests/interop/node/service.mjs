// A service under the Pyroscope SDK.
//
// Usage: node service.mjs URL. It runs until its standard input closes, then prints its CPU and elapsed time, in ns.
import Pyroscope from "@pyroscope/nodejs";

const kept = [];
let running = true;

function spin() {
  let x = 1;
  for (let i = 0; i < 1_000_000; i++) x = (x * 31) % 251;
  return x;
}

function keep() {
  for (let i = 0; i < 512; i++) kept.push(new Array(8192).fill(0.5));
}

Pyroscope.init({
  appName: "node.shop",
  serverAddress: process.argv[2],
  tags: { env: "test" },
  flushIntervalMs: 1000,
  wall: { collectCpuTime: true },
  heap: { samplingIntervalBytes: 32768 },
});
Pyroscope.start();
const started = process.hrtime.bigint();
const startedCpu = process.cpuUsage();
keep();

process.stdin.on("end", () => (running = false)).resume();
while (running) {
  Pyroscope.wrapWithLabels({ endpoint: "/cart" }, spin);
  await new Promise(setImmediate);
}
const { user, system } = process.cpuUsage(startedCpu);
console.log(`${(user + system) * 1000} ${process.hrtime.bigint() - started}`);
await Pyroscope.stop();
