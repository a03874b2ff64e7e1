// Run by test_node.py. The sample's secret and key protect nothing.
import assert from "node:assert/strict";
import { test } from "node:test";
import { seal, unseal } from "../../web/src/protocol/sealing.ts";
import sample from "./samples/sealed-copy-1.json";

const bytes = (text) => new Uint8Array(Buffer.from(text, "hex"));
const [secret, copy] = [bytes(sample.secret), bytes(sample.copy)];
const owner = { account: sample.account, id: sample.id };
const contents = { model: sample.model, pkcs8: bytes(sample.pkcs8), points: bytes(sample.points) };
const refused = (...given) => assert.rejects(unseal(...given), { code: "not_enrolled" });

test("the stored sample opens", async () => {
  assert.deepEqual(await unseal(secret, owner, copy), contents);
});

test("a new copy differs from it, and opens alike", async () => {
  const fresh = await seal(secret, owner, contents);
  assert.notDeepEqual(fresh, copy);
  assert.deepEqual(await unseal(secret, owner, fresh), contents);
});

test("another passkey, account or id opens nothing", async () => {
  await refused(secret.toReversed(), owner, copy);
  await refused(secret, { ...owner, account: owner.account.replace("sample", "other") }, copy);
  await refused(secret, { ...owner, id: "f".repeat(32) }, copy);
});

test("a copy that is changed or cut anywhere is refused", async () => {
  for (let at = 0; at < copy.length; at++) {
    await refused(secret, owner, copy.with(at, copy[at] ^ (1 << (at % 8))));
    await refused(secret, owner, copy.slice(0, at));
  }
});
