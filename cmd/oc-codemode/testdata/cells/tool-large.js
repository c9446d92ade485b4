// 20 calls that each carry 2,000 records there and back. Needs `echo`.
const rows = Array.from({ length: 2000 }, (_, id) => ({
  id, title: `Ticket ${id}: "retry" fails in Zürich`, state: id % 4 ? "open" : "closed", hours: id / 8, labels: ["bug", "p" + (id % 3)],
}));
let open = 0;
for (let page = 0; page < 20; page++) open += (await echo({ page, rows })).rows.filter((row) => row.state === "open").length;
return open;
