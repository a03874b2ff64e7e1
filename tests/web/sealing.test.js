// Run by test_node.py. The sample's secret and key protect nothing.
import assert from "node:assert/strict";
import { createCipheriv, createHash, hkdfSync } from "node:crypto";
import { test } from "node:test";
import { pack, utf8 } from "../../web/src/protocol/bytes.ts";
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

test("each new copy differs, and opens alike", async () => {
  const fresh = await seal(secret, owner, contents);
  assert.notDeepEqual(fresh, await seal(secret, owner, contents));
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

/** The format as its comment gives it, around any bytes at all. */
function sealedAsGiven(plain) {
  const info = pack(utf8("voxveil sealed copy 1"), utf8(owner.id));
  const [key, iv] = [hkdfSync("sha256", secret, owner.account, info, 32), Buffer.alloc(12)];
  const cipher = createCipheriv("aes-256-gcm", Buffer.from(key), iv);
  const sealed = [cipher.update(plain), cipher.final(), cipher.getAuthTag()];
  return new Uint8Array(Buffer.concat([Uint8Array.of(1), iv, ...sealed]));
}

test("whatever the passkey has sealed is read exactly or refused", async () => {
  const good = pack(utf8(contents.model), contents.pkcs8, contents.points);
  const rounds = Number(process.argv[2] ?? 1000);
  let opened = 0;
  for (let seed = 0; seed < rounds; seed++) {
    const [at, added, cut, ...noise] = createHash("sha256").update(String(seed)).digest();
    const patch = noise.slice(0, added % 5);
    const plain = Uint8Array.from([...good].toSpliced(at, cut % 2 ? patch.length : cut, ...patch));
    const read = await unseal(secret, owner, sealedAsGiven(plain)).catch((error) => {
      assert.equal(error.code, "not_enrolled");
    });
    if (!read) continue;
    const rest = pack(read.pkcs8, read.points);
    const model = plain.subarray(4, -rest.length);
    assert.deepEqual(pack(model, read.pkcs8, read.points), plain);
    opened++;
  }
  assert.ok(opened > rounds / 10 && opened < rounds * 0.9);
});

test("the largest copy that a server keeps opens, or is refused, whatever it holds", async () => {
  const room = (64 << 10) - sealedAsGiven(new Uint8Array()).length;
  await refused(secret, owner, sealedAsGiven(new Uint8Array(room)));
  const plain = pack(utf8(""), utf8(""), new Uint8Array(room - 12));
  assert.equal((await unseal(secret, owner, sealedAsGiven(plain))).points.length, room - 12);
});
