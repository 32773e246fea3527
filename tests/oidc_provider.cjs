// An OpenID Connect provider on a free loopback port, driven by lines of JSON. Its first line gives its issuer.
//
//   {"confirm": CODE, "claims": {...}}   a person confirms the code in their browser, and has these claims
//   {"decline": CODE}                    they decline it
//   {"mint": {...}}                      gives a token with any claims, signed with the provider's key

const { generateKeyPairSync } = require("node:crypto");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { createInterface } = require("node:readline");

const { SignJWT } = require("jose");
const { Provider } = require("oidc-provider");

const CLIENT = "indoubt";
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const people = new Map();

function providerAt(issuer) {
  return new Provider(issuer, {
    clients: [
      {
        client_id: CLIENT,
        token_endpoint_auth_method: "none",
        grant_types: ["urn:ietf:params:oauth:grant-type:device_code"],
        response_types: [],
        redirect_uris: [],
      },
    ],
    features: { deviceFlow: { enabled: true } },
    jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: "first" }] },
    claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
    conformIdTokenClaims: false,
    findAccount: (_, accountId) => ({ accountId, claims: () => people.get(accountId) }),
  });
}

async function obey(provider, { confirm, decline, claims, mint }) {
  if (mint) {
    return new SignJWT(mint).setProtectedHeader({ alg: "RS256", kid: "first" }).sign(privateKey);
  }
  const code = await provider.DeviceCode.findByUserCode((confirm ?? decline).replace("-", ""));
  if (decline) {
    code.error = "access_denied";
  } else {
    people.set(claims.sub, claims);
    const grant = new provider.Grant({ accountId: claims.sub, clientId: CLIENT });
    grant.addOIDCScope(code.params.scope);
    const { scope, nonce } = code.params;
    Object.assign(code, { accountId: claims.sub, grantId: await grant.save(), scope, nonce });
  }
  await code.save();
  return true;
}

async function main() {
  // The provider's notices would mix with the answers.
  console.info = console.warn = () => {};
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const provider = providerAt(`http://127.0.0.1:${server.address().port}`);
  server.on("request", provider.callback());
  console.log(JSON.stringify(provider.issuer));
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await obey(provider, JSON.parse(line))));
  }
  process.exit();
}

main();
