// A deterministic load for Duktape: JSON, sorting and regular expressions. With a negative number
// of rounds it also throws errors, which Duktape does by longjmp.
var seed = 1;

function draw(bound) {
  seed = (seed * 48271) % 2147483647;
  return seed % bound;
}

function makeOrders() {
  var orders = [];
  for (var i = 0; i < 200; i++) {
    orders.push({
      id: draw(100000),
      email: "user" + draw(500) + "@shop" + draw(9) + ".example",
      lines: [{ sku: "A-" + draw(90), count: 1 + draw(4) }, { sku: "B-" + draw(90), count: 1 }],
    });
  }
  return orders;
}

function failDeep(depth) {
  if (depth === 0) JSON.parse('{"orders": [[{"id": }]]}');
  [depth - 1].forEach(failDeep);
}

function countFailures() {
  var failures = 0;
  for (var depth = 0; depth < 40; depth++) {
    try {
      if (depth % 2) failDeep(depth % 13);
      else eval("var x = (1 + [2, ;");
    } catch (error) {
      failures += error instanceof SyntaxError;
    }
  }
  return failures;
}

function main(rounds) {
  var sum = 0;
  for (var round = 0; round < Math.abs(rounds); round++) {
    var orders = JSON.parse(JSON.stringify(makeOrders()));
    // Duktape's own sort picks its pivots at random.
    orders = mergeSort(orders);
    for (var i = 0; i < orders.length; i++) {
      sum += Number(/^user(\d+)@(\w+)\.example$/.exec(orders[i].email)[1]) * i;
    }
    if (rounds < 0) sum += countFailures();
  }
  return sum;
}

function mergeSort(orders) {
  if (orders.length < 2) return orders;
  var left = mergeSort(orders.slice(0, orders.length >> 1));
  var right = mergeSort(orders.slice(orders.length >> 1));
  var merged = [];
  for (var i = 0, j = 0; i < left.length || j < right.length; ) {
    var takeLeft = j === right.length || (i < left.length && left[i].id <= right[j].id);
    merged.push(takeLeft ? left[i++] : right[j++]);
  }
  return merged;
}
