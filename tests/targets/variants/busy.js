// Runs in compiled JavaScript, two calls deep.
function inner(n) {
  let total = 0;
  for (let i = 0; i < n; i++) total = (total * 31 + i) % 1000003;
  return total;
}

function outer() {
  let total = 0;
  for (let i = 0; i < 20; i++) total += inner(500 + i);
  return total;
}

for (let round = 0, total = 0; total >= 0; round++) {
  total = outer();
  if (round === 2000) require('fs').writeSync(1, 'ready\n');
}
