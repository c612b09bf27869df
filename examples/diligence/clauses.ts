// The eight clause types, and how each is worded in English commercial contracts.

export const CLAUSE_TYPES = [
  "Governing Law",
  "Change Of Control",
  "Anti-Assignment",
  "Non-Compete",
  "Exclusivity",
  "Termination For Convenience",
  "Cap On Liability",
  "Most Favored Nation",
] as const;
export type ClauseType = (typeof CLAUSE_TYPES)[number];

interface Clause {
  question: string;
  /** A sentence without this is not looked at. */
  cue: RegExp;
  /** Wordings that leave no doubt, and those that usually mean it. In a wording, each pattern must match. */
  clear: RegExp[][];
  likely: RegExp[][];
  /** Words that look like the clause and are not. They are struck out first. */
  apart?: RegExp;
}

/** The parts in order, with at most `gap` characters between one and the next. */
function near(gap: number, ...parts: RegExp[]): RegExp {
  return new RegExp(parts.map(({ source }) => `(?:${source})`).join(`.{0,${gap}}?`));
}

const FORBIDS =
  /\b(shall|will|may|can|must) ?not\b|agrees? not to|\bneither\b|\bno party\b|\bnor (shall|will)|refrain from|prohibited from|covenants not/;
const CONTROL = /change[s -]+(of|in)[ -](the )?(\w+,? ){0,4}(control|ownership)|ownership change/;
const FOR_A_TIME = /(during|throughout) the (\S+ ){0,3}(term|period)|for a period/;
const NO_CAUSE =
  /^(?!.*(breach|default|\bif\b|in the event|fail|bankrupt|insolven|(for|with) cause|force majeure|occurr|mutual|by written agreement|agreement in writing|at the (end|expiration)))/;
const TAKEOVER =
  /\bmerge[sd]?\b|\bmerger\b|consolidat(es|ion)|substantially all|is acquired|voting (stock|securities|power|shares)|controlling interest/;

export const CLAUSES: Record<ClauseType, Clause> = {
  "Governing Law": {
    question: "Which state's or country's law governs the contract?",
    cue: /\blaws?\b/,
    clear: [
      [near(160, /\b(governed|construed|interpreted)\b/, /\blaws? of|\b(by|with|under) (\w+ ){1,2}law\b/)],
    ],
    likely: [
      [near(120, /\blaws? of/, /(shall|will) (govern|apply|control)|governs?\b/)],
      [near(120, /\b(governed|construed|interpreted)\b/, /\blaws?\b/), /agreement|contract/],
      [near(60, /agreement|contract/, /subject to (the )?laws? of/)],
    ],
    apart: /(applicable|relevant) laws?/g,
  },
  "Change Of Control": {
    question:
      "May a party terminate, or must it get consent or notice, on a change of control, merger or sale of assets?",
    cue: /control|merg|substantially all|acquired|ownership|voting/,
    clear: [[CONTROL, /terminat|consent|noti(ce|fy)|deemed/]],
    likely: [
      [
        near(
          450,
          /may (elect to )?terminate this agreement/,
          /merger of|merges with|acquisition of (the |a )?(majority|control)|acquired by/,
        ),
      ],

      [
        near(
          250,
          /agreement (may be|shall|will) (\S+ )?terminate|entitled to terminate|elect to terminate/,
          TAKEOVER,
        ),
      ],
      [
        near(
          120,
          /merger|consolidation|acquisition|sale of all/,
          /(provides?|gives?|with) .{0,40}notice|notif(y|ies)|competitor/,
        ),
        /assign/,
      ],

      [near(200, /may terminate|right to terminate|terminate this agreement/, TAKEOVER)],
      [
        near(
          200,
          TAKEOVER,
          /may terminate|right to terminate|(deemed|considered|constitutes?) (to be )?(an? )?(assignment|transfer)/,
        ),
      ],
      [near(100, FORBIDS, /assign|transfer/, /(by|through) (way of )?(operation of law, )?merger/)],
      [near(200, /\bif\b|in the event/, TAKEOVER, /(shall|will) (immediately |promptly )?notify/)],
    ],
    apart:
      /^.{0,40}["”] (shall )?means?\b.*|substantially all.{0,80}(creditors|receiver|trustee)|(creditors|receiver|trustee).{0,80}substantially all|may assign this agreement,? without .{0,200}/g,
  },
  "Anti-Assignment": {
    question: "Is consent or notice required to assign or transfer the contract to a third party?",
    cue: /assign|transfer/,
    clear: [[near(200, FORBIDS, /\bassign(ed|able)?\b/), /consent|approv|permission/]],
    likely: [
      [near(80, FORBIDS, /\b(assign|transfer)(ed|red|able)?\b/, /agreement|contract|hereunder/)],
      [
        near(200, /\bassign/, /without (the |first )?(\S+ ){0,5}(consent|approval)/),
        /agreement|contract|hereunder/,
      ],
      [near(80, /(attempted|purported) (assignment|transfer)/, /void/)],
      [near(60, /agreement|contract/, /(not be|is not|non-?) ?(assign|transfer)/)],
    ],
    apart: /successors and (permitted )?assigns/g,
  },
  "Non-Compete": {
    question:
      "Is a party restricted from competing with the other, or from operating in a territory or a business?",
    cue: /compet|similar|other than|outside|any business|third part|indirectly/,
    clear: [[near(200, FORBIDS, /directly or indirectly/, /compet/)]],
    likely: [
      [
        near(
          500,
          FORBIDS,
          /competing (product|business|service|line)|competitive (product|business|with|to)|competes? (directly |indirectly )?with|in (direct )?competition with/,
        ),
        /during the|for a period|directly or indirectly/,
      ],
      [
        near(
          60,
          FORBIDS,
          /\b(sell|market|distribute|promote|solicit|advertise)\b/,
          /products?|customers|orders/,
          /outside (of )?the territory/,
        ),
      ],
      [
        near(
          80,
          FORBIDS,
          /directly or indirectly/,
          /\b(engage|own|operate|sell|market|promote|distribute|manufacture|develop)\b/,
        ),
        /for a period|during the|restricted period/,
        /similar|other than|same (business|field)|any business/,
      ],

      [
        near(
          150,
          FORBIDS,
          /enter into|cooperat|contract with|authori[sz]e|services? (to|for)|work (with|for)|participate/,
          /competitor|competing/,
        ),
      ],
      [/^.{0,20}(non-? ?compet(e|ition)|covenant not to compete)/, FORBIDS],
      [
        near(
          60,
          FORBIDS,
          /\b(sell|market|distribute|promote|manufacture|offer)\b/,
          /\b(any|other) (\S+ ){0,3}(products?|services?)/,
          /similar to|other than the products?/,
        ),
        /during the|for a period/,
      ],

      [
        near(
          200,
          FORBIDS,
          /\b(engage|sell|market|manufacture|distribute|develop|promote|own|operate|represent|commerciali[sz]e|carry|offer|provide|advertis)/,
          /compet/,
        ),
      ],
      [near(40, FORBIDS, /\bcompete\b/)],
      [
        near(
          200,
          /\bno (\w+ )?(shall|will|may) (engage|sell|own|operate)|(shall|will) (handle|sell|carry) no\b/,
          /compet/,
        ),
      ],
      [
        FOR_A_TIME,
        near(
          120,
          FORBIDS,
          /\b(engage|participate) in|\b(conduct|sell|market|operate|develop)\b/,
          /(same|identical|substantially) (or )?similar|similar to/,
        ),
      ],
      [
        near(150, FORBIDS, /\b(research|develop|commerciali[sz]|conduct)/),
        /(independently|itself|on its own|alone|directly),? (or|and) .{0,50}third part/,
        /during the|outside (of )?(the collaboration|this agreement)/,
      ],
    ],
    apart:
      /may not compete with|competen\w+|competitive (terms|pric\w+|bid\w*|rates?)|unfair competition|competition (laws?|act|authorit\w+)|anti-?competitive/g,
  },
  Exclusivity: {
    question:
      "Is there an exclusive dealing commitment: an exclusive licence or appointment, or all requirements from one party?",
    cue: /exclusiv|requirements|any (other|third)|other than|\b(sole|only) |additional distrib/,
    clear: [
      [near(120, /\b(grants?|appoints?)\b/, /\bexclusive\b/, /licen[sc]e|right|distribut|agent|resell/)],
    ],
    likely: [
      [
        near(
          40,
          /agrees not to|shall not|will not/,
          /\b(provide|supply|sell|purchase|buy)\b/,
          /(for|to|from) any other (\S+ )?(provider|supplier|distributor|company|manufacturer|source)/,
        ),
      ],

      [
        /exclusivity period|exclusive (territory|category|agency|distributorship|supply)|shall be exclusive\b/,
      ],
      [
        /\b(granted|provides|has|have) (an?|the) (\S+ ){0,2}exclusive,? (\S+ ){0,5}(licen[sc]e|right)/,
        /sell|market|distribut|commerciali|promot/,
      ],
      [
        near(40, FORBIDS, /\b(appoint|grant|authori[sz]e|sell|supply|provide)\b/, /any (other|third)/),
        /during the term|in the territory/,
      ],

      [
        /\b(be|as|is|become) (the|its|an|\S+['’]s) (sole and )?exclusive,? (\S+ ){0,4}(distribut|supplier|provider|agent|reseller|manufacturer|sponsor|partner|source|vendor|licensee)/,
      ],
      [
        /(shall|will) have (the|an) (sole and )?exclusive (\S+ )?right to (\S+ ){0,3}(sell|market|distribute|use|promote|manufacture|purchase|supply|provide)/,
      ],
      [
        near(
          80,
          /purchase|buy|obtain|source|sell|supply/,
          /exclusively (from|to|through)|(all|100%\)?) of (its|their) requirements/,
        ),
      ],
      [/on an exclusive basis/],
      [
        /\b(as|be) (the|its|\S+['’]s) (sole|only) (\S+ )?(agent|distributor|supplier|provider|reseller|sponsor)\b/,
      ],
      [
        /(work|deal|cooperate) exclusively with|(hold|have)s? (the )?exclusive (\S+ )?rights? to (\S+ ){0,2}(sell|market|promote|distribute)/,
      ],
      [/not (to )?appoint (any )?(additional|other|another) (\S+ )?(distributor|agent|reseller|dealer)/],
      [
        near(150, FORBIDS, /\b(grant|endorse)\b/, /any other|(anyone|any \w+) other than/),
        /advertis|promot|endors|sponsor/,
      ],
    ],
    apart:
      /\b(non|not)[ -]{0,3}exclusiv\w+|exclusive (of|jurisdiction|remed\w+|property|venue|owner\w*|liability)/g,
  },
  "Termination For Convenience": {
    question: "May a party terminate the contract without cause, only by giving notice?",
    cue: /terminat|cancel|withdraw/,
    clear: [
      [
        /terminat/,
        /\bmay\b|right to/,
        /with(out| no) cause|non-cause|for (its |their )?(own )?convenience|for any (reason )?or no reason|for any reason or (for )?no|without (any )?reason/,
      ],
    ],
    likely: [
      [
        near(
          80,
          /(until|unless) (\S+ )?terminated/,
          /(either|any) (of the )?part/,
          /(days|months)\b.{0,30}notice/,
        ),
        NO_CAUSE,
      ],
      [near(60, /cancell?able|right to cancel|right to (\w+ )?withdraw from/, /at any time/)],
      [near(60, /terminat/, /at the option of (any|either) party|by either party for any reason/, /notice/)],
      [
        near(80, /terminat/, /at any (other )?time,? (up)?on/, /(days|months)\b.{0,30}notice/),
        /^(?!.*(breach|default|\bif\b|in the event|fail))/,
      ],
      [NO_CAUSE, near(40, /(days|months)\b.{0,30}notice/, /may terminate/)],
      [
        NO_CAUSE,
        near(
          60,
          /(may|can) terminate (this |the )?agreement/,
          /(upon|by (giving|providing)|with) .{0,50}written notice/,
        ),
        /\[\W*\]|\*\*\*|days/,
      ],

      [near(80, /may (\S+ ){0,2}terminate|right to terminate|may be terminated/, /for any reason/)],
      [
        NO_CAUSE,
        near(
          120,
          /may (\S+ ){0,3}(terminate|cancel)|right to terminate|may be (terminated|cancell?ed)|terminable/,
          /(days?|months?|year)\b.{0,40}notice|notice.{0,50}(days|months)|at any time/,
        ),
      ],
    ],
  },
  "Cap On Liability": {
    question:
      "Is a party's liability limited, in amount, in the kind of damages, or in the time to bring a claim?",
    cue: /liab|damages|remedy|brought|commenced/,
    clear: [
      [near(250, /liability/, /(not|event) (\S+ ){0,3}exceed|(be|is) limited to/)],
      [
        near(
          250,
          /in no event|under no circumstances|\bneither\b|\bnot be (held )?(liable|responsible)|no liability|no party/,
          /consequential|incidental|punitive|indirect,|lost profits/,
        ),
        /damages|loss/,
      ],
    ],
    likely: [
      [
        /consequential/,
        /waives|disclaims|is excluded|(shall|will) not be liable|have (any|no) liability/,
        /damages|loss/,
      ],
      [/(entire|total|aggregate|maximum|sole) liability/, /exceed|limited|exclusive remedy|amount/],
      [near(120, /no (action|claim|suit)/, /(may|shall) be (brought|commenced)/, /more than|after/)],

      [near(300, /in no event|under no circumstances/, /liab/, /exceed|in excess of|more than/)],
      [/sole and exclusive (remedy|liability)/, /refund|replace|repair|credit/],
    ],
    apart: /limited liability|liability insurance/g,
  },
  "Most Favored Nation": {
    question: "If a third party gets better terms or prices, is the counterparty entitled to them too?",
    cue: /favou?r|lower|lowest|better|best price|higher|greater/,
    clear: [[/most[ -]favou?red|most favou?rable (treatment|pric|terms)/]],
    likely: [
      [
        /(less|more|as) favou?rable (to \S+ )?(than|as) (those|that|the)\b/,
        /\b(offer|sells|sold|charge|grant|provide|extend)/,
        /customers?|distributors?|licensees?|purchasers?|buyers?|clients?|resellers?|prices/,
      ],
      [
        near(
          60,
          /not be charged/,
          /higher/,
          /than/,
          /other (\S+ )?(customer|client|distributor|licensee|purchaser)/,
        ),
      ],
      [
        /(not?|at least as) (less )?favou?rable (terms|prices?|pricing|rates?) (than|as) (those|that|the)\b/,
        /any other|other customers/,
      ],
      [
        near(
          150,
          /lowest|\bbest\b/,
          /\b(prices?|pricing|rates?)\b/,
          /\b(offer|charge|sold|sells|paid|given|available)/,
          /\b(any|other) (\S+ ){0,2}(customer|distributor|licensee|purchaser|client|buyer|third)/,
        ),
      ],
      [
        near(
          250,
          /\bif\b|in the event|should\b/,
          /\b(offers?|grants?|sells?|charges?)\b/,
          /lower (price|rate|fee|royalt)|(price|rate|fee|royalt)\w* (that (is|are) )?(lower|less) than/,
        ),
        /other|third/,
        /same|such lower|reduce|entitled|adjust/,
      ],

      [
        near(
          100,
          /\b(prices?|pricing|rates?|fees?|discounts?)\b/,
          /(no|not|not be) (less favou?rable|higher|greater) than|at least as (favou?rable|low)/,
          /\b(any|other) (\S+ ){0,2}(customer|distributor|licensee|purchaser|client|buyer|third)/,
        ),
      ],
      [
        near(
          250,
          /\bif\b|in the event|should\b/,
          /\b(offers?|grants?|enters? into|sells?|provides?)\b/,
          /more favou?rable/,
        ),
        /other|third/,
      ],

      [
        /(more|less|as) favou?rable|lower (price|rate|fee)|better (price|terms)|lowest (price|rate)/,
        /(any|an)? ?other (\S+ ){0,2}(customer|distributor|licensee|purchaser|client|part(y|ies))|third[ -]part|similarly situated/,
        /price|pricing|rates?\b|fees?\b|discount/,
      ],
    ],
  },
};

export type Strength = "clear" | "likely";

/** How surely a sentence is a clause of this type. It must be in lower case, with single spaces. */
export function strengthOf(type: ClauseType, sentence: string): Strength | undefined {
  const { cue, clear, likely, apart } = CLAUSES[type];
  if (!cue.test(sentence)) return undefined;
  const text = apart ? sentence.replace(apart, "_") : sentence;
  const matches = (wording: RegExp[]): boolean => wording.every((part) => part.test(text));
  return clear.some(matches) ? "clear" : likely.some(matches) ? "likely" : undefined;
}

/** The place whose law a sentence chooses, if it names one. */
export function jurisdictionIn(sentence: string): string | undefined {
  const named =
    /(?:state|commonwealth|province) of ((?:new|north|south|west|rhode|british) \w+|\w+)/i.exec(sentence) ??
    /\b[Ll]aws? of (?:the )?((?:[A-Z][a-z'’]+)(?: (?:of )?[A-Z][a-z]+)*)/.exec(sentence) ??
    /\bLAWS? OF (?:THE )?((?:(?:NEW|HONG|SOUTH|UNITED) )?[A-Z]+)/.exec(sentence);
  const place = named?.[1]?.toLowerCase();
  return place && !/^(state|the|united states|incorporation)/.test(place)
    ? place.replace(/(?<=^| )(?!of )\w/g, (letter) => letter.toUpperCase())
    : undefined;
}
