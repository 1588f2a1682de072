// The JSON that `hawser ui` sends, as far as the page reads it. Each type is named after its Go type, or says which that is.

/** What an element may hold. A string becomes text, and whatever is false is left out. */
type Child = Node | string | false | 0 | undefined | null | Child[];

/** kube.Ref */
type Ref = { group?: string; kind: string; namespace?: string; name: string };
type Chart = { name: string; version?: string };

/** fleet.App */
type App = {
  key: string;
  state: string;
  sync: string;
  health: string;
  flags?: string[];
  held?: boolean;
  suspended?: boolean;
  waits?: string;
  until?: string;
  commit?: string;
  revision?: string;
  chart?: string;
  repository: string;
  labels?: Record<string, string>;
  cluster?: string;
  parent?: string;
};
type Concern = {
  id: string;
  kind: string;
  reason: string;
  message: string;
  since?: string;
  halts?: boolean;
  apps: string[];
  waiting?: string[];
};
type Pipeline = { stages: string[][] };
type Overview = { concerns: Concern[]; pipelines: Pipeline[] };
type Update = {
  whole?: boolean;
  apps?: App[];
  gone?: string[];
  overview?: Overview;
  context?: string;
  scope: string;
  broken?: string;
  agentNote?: string;
};

type Drift = Ref & {
  missing?: boolean;
  fields?: string[];
  fieldCount?: number;
  manager?: string;
  since: string;
  contested?: boolean;
  error?: string;
};
type DriftedField = { path: string; wanted: string; live: string; manager?: string };
type DriftedObject = Drift & { diff?: DriftedField[]; unread?: string };
type Confirmation = { token: string; question: string; action: string; reason: string; objects?: Ref[]; count: number };
type Plan = {
  token: string;
  revision?: string;
  commit: string;
  chart?: Chart;
  since: string;
  objects?: (Ref & { action: string })[];
  count: number;
};
type Stage = { name: string; result: string; done?: number; total?: number };
type Step = { name: string; result: string; objects?: number; hooks?: (Ref & { result: string })[] };
type Status = {
  objects: number;
  observedGeneration?: number;
  attemptedCommit?: string;
  digest?: string;
  unhealthy?: (Ref & { state: string; message?: string })[];
  unhealthyCount?: number;
  driftCount?: number;
  lastHandledResync?: string;
  lastHandledConfirm?: string;
  lastCorrection?: Drift & { time: string };
  plan?: Plan;
  pinnedSince?: string;
  rolledBack?: { revision: string; time: string };
  stages?: Stage[];
  steps?: Step[];
  warnings?: string[];
};
type HistoryRow = {
  time: string;
  commit?: string;
  revision?: string;
  chart?: Chart;
  author?: string;
  subject?: string;
  pin: string;
  outcome: string;
  changes: string;
  current?: boolean;
  risky?: boolean;
  off?: string;
};
type Detail = App & {
  ref?: string;
  path?: string;
  pin?: string;
  driftMode: string;
  hasWindows?: boolean;
  why?: string;
  next?: string;
  culprit?: string;
  status: Status;
  drift?: DriftedObject[];
  repaired?: DriftedField[];
  cautions?: string[];
  confirmation?: Confirmation;
  rows?: HistoryRow[];
  rollbackTarget?: HistoryRow;
  off: Record<string, string>;
};
type Outcome = { message: string; unfinished?: boolean };

/** operate.Node */
type TreeNode = { ref: Ref; health?: string; message?: string; drift?: Drift; held?: boolean; children?: TreeNode[] };
type Tree = { roots: TreeNode[]; notes?: string[] };
/** A node as the page shows it: with the App that has it, and with a child App's objects below that App. */
type ObjectNode = Omit<TreeNode, "children"> & {
  id: string;
  owner: string;
  children: ObjectNode[];
  /** The worst of its own state and of those below it. Lower is worse. */
  rank: number;
  /** Set for an App that the page can show. */
  childApp?: { key: string; expanded: boolean; note?: string };
};

type Manifest = { text: string; notes?: string[] };
type Change = { action: string; object: Ref; why?: string; lines?: string[] };
type Changes = { summary: string; changes: Change[]; notes?: string[] };
/** events.Event */
type ClusterEvent = { time: string; type: string; reason: string; message: string; count?: number; object: Ref };
type EventList = { events?: ClusterEvent[]; notes?: string[] };
/** logs.Source */
type LogSource = { pod: Ref; container: string; previous?: boolean; why?: string };
type Excerpt = LogSource & { app: string; lines?: string[] };
