// The heavy page fills a table from ten requests. A click rewrites 50 cells, and reports to the server.
const table = document.body.appendChild(document.createElement("table"));
const rows = [];

function render() {
  table.innerHTML = rows.map((row) => `<tr>${row.map((cell) => `<td>${cell}</td>`).join("")}</tr>`).join("");
}

for (let part = 0; part < 10; part++) {
  const request = new XMLHttpRequest();
  request.open("GET", `/rows/${part}`, false); // So that every contender's wait for `load` covers it.
  request.send();
  rows.push(...JSON.parse(request.responseText));
}
render();

buttons.addEventListener("click", () => {
  for (const [index, row] of [...table.rows].slice(0, 50).entries()) {
    row.cells[count % 6].textContent = formats[(count * 50 + index) % formats.length](index);
  }
  fetch("/seen", { method: "POST", body: count });
});
