// Steps through the traces that render/stepper.py put in the page. Names go in as text only.
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent), nodes = new Map(data.nodes);
const tabs = [...document.querySelectorAll(".tab")], plots = [...document.querySelectorAll(".plot")];
const STACK_CELLS = 6;
let trace, at, stacksOpen = false;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}
const count = n => n.toLocaleString("en");
// Our own sentences put commands between backticks.
const coded = text => text.split(/`(hardwire [\w -]+)`/).map((part, n) => (n % 2 ? element("code", "", part) : part));
const absent = why => element("span", "absent", why);

// With null, nothing is left that speaks of the string before.
function choose(chosen, start) {
  trace = chosen;
  const index = data.traces.indexOf(trace);
  tabs.forEach((tab, n) => tab.setAttribute("aria-pressed", n === index));
  plots.forEach((plot, n) => (plot.hidden = n !== index));
  $("plots").hidden = $("inside").hidden = index < 0;
  $("controls").hidden = $("alive").hidden = $("stuck").hidden = !trace;
  for (const id of ["tape", "compare", "caveats", "position"]) $(id).replaceChildren();
  for (const part of $("diagram").querySelectorAll(".on")) part.classList.remove("on");
  if (!trace) return;
  $("error").hidden = trace.first_error === null;
  $("parting").hidden = partingRow() < 0;
  $("slider").max = trace.rows.length - 1;
  say(trace.outcome, trace.first_error !== null);
  $("caveats").replaceChildren(...trace.caveats.map(text => element("li", "", ...coded(text))));
  $("tape").replaceChildren(...trace.rows.map((row, n) => {
    const chip = element("span", "", n ? row.symbol ?? row.read : "start");
    return Object.assign(chip, { title: `step ${count(row.step)}`, onclick: () => go(n) });
  }));
  go(start ?? (trace.first_error === null ? fullestRow() : errorRow()));
}

function say(text, wrong) {
  Object.assign($("outcome"), { textContent: text, className: wrong ? "wrong" : "" });
}

const errorRow = () => trace.rows.findIndex(row => row.step === trace.first_error);
const partingRow = () => trace.rows.findIndex(row => row.differs.length);

// The page opens where there is most to see: at the deepest stack or the greatest count.
function fullestRow() {
  const size = ({ depth, stack, counters }) => depth ?? stack?.length ?? Math.max(0, ...Object.values(counters));
  const sizes = trace.rows.map(row => size(row.machine)), most = Math.max(...sizes);
  return most ? sizes.indexOf(most) : trace.rows.length >> 1;
}

function go(index) {
  at = Math.max(0, Math.min(index, trace.rows.length - 1));
  const row = trace.rows[at], tape = $("tape");
  $("slider").value = at;
  $("position").textContent = `step ${count(row.step)} of ${count(trace.length)}`;
  // A button that was truly disabled would drop the keyboard's focus.
  $("first").ariaDisabled = $("back").ariaDisabled = at === 0;
  $("last").ariaDisabled = $("next").ariaDisabled = at === trace.rows.length - 1;
  [...tape.children].forEach((chip, n) => {
    chip.className = (n < at ? "read" : n === at ? "now" : "") + (trace.rows[n].wrong ? " wrong" : "");
  });
  tape.scrollLeft = tape.children[at].offsetLeft - tape.clientWidth / 2;
  highlight(row, trace.rows[at - 1]?.machine);
  compare(row);
  if (row.units) showUnits(row.units);
}

function highlight({ machine: now, symbol: read }, before) {
  for (const part of $("diagram").querySelectorAll(".on")) part.classList.remove("on");
  $("alive").hidden = !($("stuck").hidden = now.states.length > 0);
  for (const state of now.states) $(nodes.get(state) ?? data.rest).classList.add("on");
  for (const { source, symbol, target, guards, arrow } of (before && data.machine?.moves) || []) {
    if (!arrow || symbol !== read || !before.states.includes(source) || !now.states.includes(target)) continue;
    // Where the machine may have several stacks, any guard may have held.
    if ((before.stack || !data.machine.has_stack) && !holds(guards, before)) continue;
    $(arrow[0]).classList.add("on");
    $(arrow[0]).querySelectorAll("text")[arrow[1]]?.classList.add("on");
  }
  follow();
}

// Scrolls the diagram, and never the page, to the state that the machine is in.
function follow() {
  const frame = $("diagram"), seen = frame.getBoundingClientRect();
  const node = frame.querySelector(".node.on")?.getBoundingClientRect();
  if (!node || (node.left >= seen.left && node.right <= seen.right && node.top >= seen.top && node.bottom <= seen.bottom)) return;
  frame.scrollBy((node.left + node.right - seen.left - seen.right) / 2, (node.top + node.bottom - seen.top - seen.bottom) / 2);
}

// `deeper` is text for what lies under `cells`. Without a `depth`, `seen` cells may not be all.
function stackOf(cells, { depth, deeper = "", seen = cells.length } = {}) {
  if (!cells.length) return "empty";
  const shown = cells.map(cell => element("span", "cell", cell));
  const size = depth ? count(depth) : count(seen) + (seen < data.sight ? "" : " or more");
  const stack = element("div", "", element("div", "depth", `depth ${size}`), ...shown.slice(0, STACK_CELLS));
  if (cells.length > STACK_CELLS) {
    const rest = element("details", "", element("summary", "", "further down"), ...shown.slice(STACK_CELLS), element("div", "deeper", deeper));
    stack.append(Object.assign(rest, { open: stacksOpen, ontoggle: () => (stacksOpen = rest.open) }));
  }
  return stack;
}

function partOf(side, kind, name, decoded) {
  const value = kind === "counter" ? side.counters[name] : side[kind];
  if (kind === "stack") return value && stackOf(value, side);
  if (kind === "counter" && typeof value !== "number") return null;
  const digits = decoded ? 3 : 0, format = { minimumFractionDigits: digits, signDisplay: "negative" };
  return kind === "counter" ? value.toLocaleString("en", format) : value;
}

function compare({ machine, network, margin, wrong, differs }) {
  const lines = [], stuck = !machine.states.length;
  const line = (title, left, right, bad) => lines.push(element("tr", bad ? "wrong" : "",
    element("th", "", title), element("td", "", left), element("td", "", right)));
  lines.push(element("tr", "", ...["", "Machine", "Network"].map(text => element("th", "", text))));
  const state = stuck ? absent("stuck") : machine.states.slice(0, 12).join(", ") + (machine.states.length > 12 ? ", …" : "");
  for (const [kind, name, title] of trace.targets) {
    const left = kind === "state" ? state : partOf(machine, kind, name) ?? absent(stuck ? "stuck" : "one of several");
    const read = network && partOf(network, kind, name, true);
    const raw = kind === "stack" && network?.cells ? stackOf(network.cells) : "";
    const right = network ? element("div", "tagged", read || raw, absent(read ? "decoded" : "not decoded")) : "";
    line(kind === "stack" ? "stack, top first" : title, left, right, differs.includes(title));
  }
  line(trace.answers, machine.answer, network ? network.answer + (wrong ? "  ✗ wrong" : margin === null ? "" : "  ✓") : absent("not run"), wrong);
  if (network && margin !== null) line("margin", "", String(Number(margin.toPrecision(4))), wrong);
  $("compare").replaceChildren(...lines);
}

function showUnits(values) {
  const all = trace.unit_count === values.length;
  $("units-title").textContent = all ? "The network's units at this step"
    : `The ${values.length} units, of ${count(trace.unit_count)}, that change most on this string`;
  $("units").replaceChildren(...values.flatMap((value, n) => {
    const fill = element("span", ""), width = (50 * Math.abs(value)) / trace.scales[n];
    Object.assign(fill.style, {
      left: `${value < 0 ? 50 - width : 50}%`,
      width: `${width}%`,
      background: value < 0 ? "var(--orange)" : "var(--blue)",
    });
    const name = element("span", value > 0.5 ? "name high" : "name", trace.units[n]);
    name.title = trace.units[n];
    return [name, element("span", "bar", fill), element("span", "value", value?.toFixed(Math.abs(value) < 100 ? 2 : 0) ?? "")];
  }));
}

function typedOutcome({ states, answer }) {
  if (data.machine.predictions) return `The machine's strings ${states.length ? "can" : "never"} begin this way.`;
  if (!data.machine.has_outputs) return `The machine ${answer}s this string.`;
  return answer === data.machine.otherwise ? "The machine has no output for this string." : `The machine outputs ${answer} for this string.`;
}

function chooseTab(n) {
  if ($("typed")) $("typed").value = data.traces[n].text;
  choose(data.traces[n]);
}

function runTyped(text) {
  const traced = text && data.traces.find(each => each.text === text);
  if (traced) return choose(traced);
  try {
    const rows = runMachine(data.machine, readString(data.machine, text)), length = rows.length - 1;
    const outcome = typedOutcome(rows[length].machine);
    const caveats = ["Only the machine runs in this page. To add the network, give the string to `hardwire report --string`."];
    const { targets } = data.traces[0], { predictions, has_outputs } = data.machine;
    const answers = predictions || has_outputs ? data.traces[0].answers : "answer so far";
    choose({ rows, length, outcome, caveats, targets, answers, first_error: null }, length);
  } catch (error) {
    choose(null);
    say(error.message, true);
  }
}

tabs.forEach((tab, n) => (tab.onclick = () => chooseTab(n)));
$("first").onclick = () => go(0);
$("back").onclick = () => go(at - 1);
$("next").onclick = () => go(at + 1);
$("last").onclick = () => go(Infinity);
$("error").onclick = () => go(errorRow());
$("parting").onclick = () => go(partingRow());
$("fit").onclick = () => {
  $("fit").ariaPressed = $("diagram").classList.toggle("fitted");
  follow();
};
$("slider").oninput = event => go(Number(event.target.value));
$("typed")?.addEventListener("input", event => runTyped(event.target.value));
$("typed")?.addEventListener("keydown", event => {
  if (event.key !== "Enter" || event.isComposing || !trace) return;
  event.preventDefault(); // or the same key would press the button
  go(0);
  $("next").focus();
});
document.addEventListener("keydown", event => {
  const stride = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (stride && trace && !event.target.matches("input, .wide") && !event.altKey && !event.metaKey) go(at + stride);
});
// The diagram shrinks only as far as it can be read, and a wide one gets the whole width of the page.
const { width } = $("diagram").firstElementChild.viewBox.baseVal;
$("diagram").style.setProperty("--readable", `${width}px`);
document.querySelector(".beside").classList.toggle("stacked", width > 500);
new ResizeObserver(() => {
  const frame = $("diagram");
  $("fit").hidden = !frame.matches(".fitted") && frame.scrollWidth <= frame.clientWidth && frame.scrollHeight <= frame.clientHeight;
}).observe($("diagram"));
chooseTab(0);
