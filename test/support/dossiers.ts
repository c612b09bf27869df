/** Changes one figure by a share, so that the check of that name should find it. */
export const PLANTS = {
  "balance sheet": ({ latest }, share) => Object.assign(latest, { assets: latest.assets * (1 + share) }),
  profit: ({ latest }, share) => Object.assign(latest, { profit: latest.profit * (1 + share) }),
  "stated revenue": ({ application }, share) =>
    Object.assign(application, { revenue: application.revenue * (1 + share) }),
  "tax return": ({ tax }, share) => Object.assign(tax, { revenue: tax.revenue * (1 - share) }),
  cash: ({ latest }, share) => Object.assign(latest, { cash: latest.cash + latest.revenue * share }),
  "running balance": ({ bank }, share) => Object.assign(bank[1], { amount: bank[1].amount * (1 - share) }),
  "undeclared debt": ({ application }, share) =>
    Object.assign(application, { debtPayments: application.debtPayments * (1 - share) }),
  // Every paper agrees on the higher revenue, and only the bank does not.
  "bank receipts": ({ application, latest, tax }, share) => {
    const more = latest.revenue * share;
    for (const paper of [application, latest, tax]) paper.revenue += more;
    latest.profit += more;
  },
};

const csv = (rows) =>
  [Object.keys(rows[0]), ...rows.map(Object.values)]
    .map((cells) =>
      cells.map((cell) => (typeof cell === "number" ? Math.round(cell * 100) / 100 : cell)).join(","),
    )
    .join("\n");

/** An invented dossier's files. A clean one has rounding, unpaid invoices, a loan drawn down and perhaps sales tax. */
export function dossier(folder, seed, plant?, owner = {}) {
  let state = seed * 7919 + 1;
  const between = (least, most) => {
    state = (state * 48271) % 2147483647;
    return least + ((most - least) * state) / 2147483647;
  };
  between(0, 1);
  const revenue = Math.round(between(100_000, 2_000_000));
  const accounts = (year, sales) => {
    const [costs, assets] = [Math.round(sales * between(0.7, 0.88)), Math.round(sales * between(0.6, 1))];
    const liabilities = Math.round(assets * between(0.2, 0.5));
    const receivables = Math.round(sales * between(0.02, 0.14));
    return {
      year,
      revenue: sales,
      costs,
      profit: sales - costs,
      cash: 0,
      receivables,
      assets,
      liabilities,
      equity: assets - liabilities + 1,
    };
  };
  const [before, latest] = [accounts(2028, Math.round(revenue * 0.9)), accounts(2029, revenue)];
  const debtPayments = Math.round(revenue * between(0.01, 0.03));
  const receipts =
    (revenue - latest.receivables + before.receivables) * (plant === "bank receipts" || seed % 2 ? 1 : 1.2);
  const entries = [
    [`Takings ${owner.name ?? ""}`, receipts / 2],
    ["Suppliers", -latest.costs],
    ["Loan drawdown", revenue * 0.1],
    ["Takings", receipts / 2],
    ["Loan repayment", -debtPayments],
  ];
  latest.cash = Math.round(revenue * 0.3);
  const bank = entries.map(([description, amount]) => {
    latest.cash += Math.round(amount);
    return { description, amount: Math.round(amount), balance: latest.cash };
  });
  const amount = Math.round(revenue * between(0.02, 0.1));
  const application = {
    ...owner,
    amount,
    months: 60,
    revenue: Math.round(revenue / 5000) * 5000,
    debtPayments,
    collateral: amount,
    yearsTrading: 5,
  };
  const tax = { year: 2029, revenue };
  PLANTS[plant]?.({ application, latest, tax, bank }, between(0.15, 0.4));
  const tables = {
    application: [application],
    accounts: [before, latest],
    tax: [tax],
    bank: seed % 3 ? bank : bank.toReversed(),
  };
  return Object.fromEntries(
    Object.entries(tables).map(([name, rows]) => [`${folder}/${name}.csv`, csv(rows)]),
  );
}
