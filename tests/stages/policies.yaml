# Model-written: three teams' own policies.
tokens:
  why: A sidecar renews our access tokens, so an expired one works at once when tried again.
  decision: ERROR_CLASSIFICATION
  output:
    error_type: retryable
  corrections:
  - '401 Unauthorized: token expired'
  - The access token has expired
  - jwt expired
  - 'ExpiredTokenException: The security token included in the request is expired'
  - Your session has expired, please sign in again
  - 'invalid_token: the bearer token is no longer valid'
  - OAuth credentials expired at 10:42
  - 'Authentication failed: stale credentials'
  - 'TokenExpiredError: signature has expired'
  - 'error: You must be logged in to the server (token has lapsed)'
  - Kerberos ticket expired
  - 'AADSTS700082: the token has expired due to inactivity'
  - 'vault: permission denied, lease expired'
  - ID token is past its expiry time
  - '401: session cookie timed out'
  - SSO login is no longer valid
  - The provided credentials are out of date
  - 'gcloud: reauthentication required, access token expired'
  - 'auth error: exp claim is in the past'
  - temporary credentials have run out
  paraphrases:
  - HTTP 401 - bearer token has expired
  - Expired JWT supplied
  - Session no longer valid; log in again
  - The API token expired 3 minutes ago
  - credentials lapsed, authentication required
  - AWS STS session token expired
  - 'Unauthorized: your login has timed out'
  - access_token is stale
  - Signature expired for this token
  - Your SSO session has ended
  - 'registry: authorization token has expired, reauthenticate'
  - 'Failed to authenticate: credential is past its validity period'
  - 'oauth2: token expired and must be refreshed'
  - 401 expired credentials
  - The auth ticket is too old
  - Login expired
  - identity token not valid any more
  - Request rejected because the session key has expired
  - 'firebase: auth/id-token-expired'
  - service account token lifetime exceeded
handbook:
  why: Questions about company policy must be looked up in our handbook.
  decision: TOOL_NECESSITY
  output:
    requires_tools: true
  corrections:
  - how does parental leave work?
  - what is a per diem?
  - can I carry over vacation days?
  - is it ok to work from abroad for a month?
  - what counts as a business expense?
  - how much notice should I give before resigning?
  - do contractors get paid holidays?
  - what is a probation period?
  - are gifts from vendors allowed?
  - how does overtime pay work?
  - explain how stock options vest
  - should sick days need a doctor's note?
  - what does health insurance usually cover?
  - can employees have a side job?
  - what is a sabbatical?
  - how are annual bonuses calculated?
  - is there a dress code for client meetings?
  - what is bereavement leave?
  - can I fly business class on a work trip?
  - how does a pension match work?
  paraphrases:
  - how long is maternity leave?
  - what happens to unused holiday at the end of the year?
  - may I expense a taxi to the airport?
  - is remote work from another country permitted?
  - what is the usual notice period?
  - do part-timers get benefits?
  - explain unpaid leave
  - how do salary reviews work?
  - can I accept a dinner from a supplier?
  - am I paid extra for weekend work?
  - what is a vesting cliff for employee shares?
  - how many sick days does one get?
  - is dental included in employee insurance?
  - is freelancing on the side allowed?
  - what is time off in lieu?
  - who pays for a hotel on business travel?
  - how does a 401k contribution work?
  - are public holidays paid?
  - what is a relocation allowance?
  - can I take a day off for jury duty?
changelog:
  why: Work is not done until the changelog has been updated.
  decision: COMPLETION_DETECTION
  output:
    is_complete: false
    phase: finalizing
  corrections:
  - The bug is fixed and all tests pass. I left the changelog alone.
  - Done. I didn't touch CHANGELOG.md.
  - Feature implemented; no changelog entry was added.
  - All set. The release notes are unchanged.
  - I've finished the refactor. I skipped the changelog since it's internal.
  - The endpoint works now. This needs no changelog line, so I added none.
  - Fixed the typo and committed, without a changelog update.
  - Migration complete. I made no edits to the release notes.
  - Everything is green. The changelog stays as it was.
  - The new flag is in place. I did not write a changelog entry.
  - 'Task complete: the cache is enabled. CHANGELOG not modified.'
  - I upgraded the dependency and left the release notes for you.
  - The crash is resolved. I saw no reason to mention it in the changelog.
  - Implemented and tested. Nothing went into the change log.
  - That's done. The history file has no entry for it.
  - Renamed the module everywhere. Changelog untouched.
  - The patch is merged. I omitted release notes.
  - 'Finished: search now ignores case. I haven''t recorded this in the changelog.'
  - All three issues are fixed, with no additions to CHANGELOG.
  - The export button is added and works. I kept the changelog out of this commit.
  paraphrases:
  - Login works again. The changelog wasn't updated.
  - I completed the change but added nothing to the release notes.
  - Done, tests pass. No changelog edit.
  - The retry logic is in. I chose not to note it in CHANGELOG.md.
  - Pagination is implemented. Release notes were skipped.
  - The fix is committed; the change log is as before.
  - All finished. I didn't bother with a changelog line for something this small.
  - The config is cleaned up, and I left CHANGELOG unchanged.
  - Dark mode is shipped. There is no changelog entry for it.
  - Resolved the race condition. I wrote no release note.
  - 'The script is ready to use. Changelog: not touched.'
  - I removed the dead code. It isn't listed in the changelog.
  - Both endpoints are done, minus any changelog update.
  - The build is fixed. I did not edit the release notes.
  - Work complete. The changelog has been left as is.
  - Added the index, and queries are fast now. I passed over the changelog.
  - The parser handles unicode now. This commit has no changelog changes.
  - Everything you asked for is in. I never opened the changelog.
  - Validation added and verified, though the release notes don't mention it.
  - The warning is gone. No entry in the change history was made.
