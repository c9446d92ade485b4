// What a model might write to sum up a table: split CSV, group, sort, format.
const cities = ["Oslo", "Lagos", "Lima", "Hanoi", "Perth", "Quito", "Riga"];
let csv = "day,city,amount\n";
for (let i = 0; i < 20000; i++) csv += `2026-${String(1 + (i % 12)).padStart(2, "0")}-15,${cities[i % 7]},${((i * 37) % 1000) / 4}\n`;
const [head, ...lines] = csv.trim().split("\n").map((line) => line.split(","));
const rows = lines.map((fields) => Object.fromEntries(head.map((name, i) => [name, fields[i]])));
const totals = new Map();
for (const { day, city, amount } of rows) {
  const key = `${city} ${day.slice(0, 7)}`;
  totals.set(key, (totals.get(key) ?? 0) + Number(amount));
}
return [...totals].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0])).slice(0, 3).map(([key, sum]) => `${key}: ${sum.toFixed(2)}`);
