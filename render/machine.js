// Runs the machine on a string that is typed into the page, as automata/semantics/interpreter.py would.
"use strict";

const MOST_SYMBOLS = 2000, MOST_CONFIGURATIONS = 500;

// The notation of base/strings.py: `a b`, `ab`, `(a b)^40`, `"("^3`. Where the alphabet has a
// `fence`, text is the string itself, and the notation stands between two of those.
function readString({ alphabet, fence }, text) {
  const known = new Set(alphabet), symbols = [], groups = [];
  const push = symbol => {
    if (!known.has(symbol)) throw Error(`${symbol} is not a symbol. Use: ${alphabet.slice(0, 20).join(" ")}`);
    if (symbols.push(symbol) > MOST_SYMBOLS) throw Error(`This page runs at most ${MOST_SYMBOLS} symbols.`);
  };
  if (text === '""' && !(fence && known.has('"'))) return symbols;
  const fenced = fence && text.length > 1 && text[0] === fence && text.at(-1) === fence, literal = fence && !fenced;
  if (fenced) text = text.slice(1, -1);
  if (literal || !/["^]/.test(text)) {
    const joined = alphabet.every(symbol => [...symbol].length === 1);
    const tokens = joined ? [...text] : text.match(/\S+/gu) ?? [];
    tokens.filter(token => literal || token.trim() || (token !== " " && known.has(token))).forEach(push);
    return symbols;
  }
  let base = null; // where the symbol or group that a power would repeat begins
  let previous = "";
  for (const [token, name, power] of text.matchAll(/([\p{L}\p{M}\p{N}_]+|"(?:[^"\\]|\\.)*")|\^(\d+)(?![\p{L}\p{M}\p{N}_])|\S/gu)) {
    if (previous + token === "()" && known.has("("))
      throw Error('With ^ or ", brackets make a group, and this one is empty. Quote those that are symbols: ("(" ")")^3');
    previous = token;
    if (name) {
      base = symbols.length;
      if (name !== '""') push(name[0] === '"' ? JSON.parse(name) : name);
    } else if (power && base !== null) {
      const block = symbols.splice(base);
      for (let n = 0; block.length && n < Number(power); n++) block.forEach(push);
      base = null;
    } else if (token === "(") {
      groups.push(symbols.length);
      base = null;
    } else if (token === ")" && groups.length) base = groups.pop();
    else if (token === "^") throw Error("^ stands between a symbol or group and a whole number: (a b)^3");
    else throw Error(`Unexpected ${token}. With ^, quote symbols that are not words: "("^3 ")"^3`);
  }
  if (groups.length) throw Error('A bracket is never closed. As a symbol, write it "("');
  return symbols;
}

// `counters` maps names to counts, and `stack` is top first.
function holds(guards, { counters, stack }) {
  return guards.every(([kind, name, wanted]) => {
    if (kind === "sign") return wanted.includes(Math.sign(counters[name]));
    const top = stack[0] ?? null;
    return wanted ? top === name : top !== null && top !== name;
  });
}

// A row for each prefix, like those of a trace but with no network.
function runMachine(machine, symbols) {
  const delta = new Map(), key = (state, symbol) => JSON.stringify([state, symbol]);
  for (const { source, symbol } of machine.moves) delta.set(key(source, symbol), []);
  for (const move of machine.moves) delta.get(key(move.source, move.symbol)).push(move);

  function* successors(config, symbol) {
    moves: for (const { target: state, guards, actions } of delta.get(key(config.state, symbol)) ?? []) {
      if (!holds(guards, config)) continue;
      const counters = { ...config.counters }, stack = [...config.stack];
      for (const [kind, name, amount] of actions) {
        if (kind === "add") counters[name] += amount;
        else if (kind === "reset") counters[name] = 0;
        else if (kind === "push") stack.unshift(name);
        else if (stack.shift() === undefined) continue moves;
      }
      if (stack.length <= (machine.depth ?? Infinity)) yield { state, counters, stack };
    }
  }

  function closure(configs) {
    const found = new Map(configs.map(config => [JSON.stringify(config), config]));
    for (const config of found.values()) {
      for (const after of successors(config, null)) found.set(JSON.stringify(after), after);
      if (found.size > MOST_CONFIGURATIONS)
        throw Error("The machine has too many choices for this page. Use the command hardwire trace.");
    }
    return [...found.values()];
  }

  const counters = Object.fromEntries(machine.counters.map(name => [name, 0]));
  let configs = machine.starts.map(state => ({ state, counters, stack: [] }));
  return [null, ...symbols].map((symbol, step) => {
    configs = closure(step ? configs.flatMap(config => [...successors(config, symbol)]) : configs);
    const stacks = configs.map(config => config.stack.slice(0, machine.sight));
    const agreed = machine.has_stack && new Set(stacks.map(s => JSON.stringify(s))).size === 1;
    const whole = agreed && configs.every(config => config.stack.length === configs[0].stack.length
      && config.stack.every((cell, n) => cell === configs[0].stack[n]));
    const given = machine.accepting.find(([state, guards]) =>
      configs.some(config => state === config.state && holds(guards, config)));
    const shown = {
      states: [...new Set(configs.map(config => config.state))].sort(),
      counters: configs[0]?.counters ?? {},
      stack: agreed ? stacks[0] : null,
      answer: given ? given[2] : machine.otherwise,
    };
    if (whole) Object.assign(shown, { depth: configs[0].stack.length, deeper: configs[0].stack.slice(machine.sight).join(" ") });
    if (machine.predictions) shown.answer = machine.predictions.find(([state]) => state === shown.states[0])?.[1] ?? machine.otherwise;
    return { step, symbol, read: symbol, machine: shown, differs: [] };
  });
}
