# Model-written: three teams' own policies, for scoring only. Settings were chosen on tests/stages/policies.yaml.
full disks pass, since a janitor clears them:
  decision: ERROR_CLASSIFICATION
  output: {error_type: transient}
  corrections:
  - "OSError: [Errno 28] No space left on device"
  - "ENOSPC: no space left on device, write"
  - disk quota exceeded
  - "fatal: unable to write new index file: disk full"
  - There is not enough space on the disk.
  - "sqlite3.OperationalError: database or disk is full"
  - "docker: failed to register layer: no space left"
  - insufficient storage on volume /data
  - "could not extend file base/16384: check free disk space"
  - the partition is 100% full
  - "tar: cannot write: out of disk space"
  - 507 Insufficient Storage
  - "pod evicted: the node was low on ephemeral storage"
  - filesystem is full, cannot create the temp file
  - "E: You don't have enough free space in /var/cache/apt"
  - "write failed: 0 bytes available on /tmp"
  - drive C has run out of room
  - "rsync: receiver's disk is full"
  - not enough free disk to unpack the archive
  - storage capacity reached, the upload was not saved
  paraphrases:
  - "cp: error writing 'out.bin': No space left on device"
  - "IOError: the disk is full"
  - npm ERR! nospc There appears to be insufficient space on your system
  - "build aborted: volume out of space"
  - "java.io.IOException: Disk quota exceeded"
  - cannot save the checkpoint, the drive is full
  - "ERROR 1021 (HY000): Disk full (/var/lib/mysql)"
  - only 12 MB of disk remain, and 800 MB are needed
  - the runner ran out of disk while cloning
  - "/dev/sda1 has no free blocks"
  - "pip: could not install packages, not enough disk space"
  - index is read-only because disk usage exceeded the flood-stage watermark
  - "ld: final link failed: no space on the device"
  - your storage is full
  - "zip I/O error: insufficient free space"
  - the cache volume has filled up
  - "mkdir: cannot create directory 'logs': quota exceeded on /home"
  - export failed for lack of disk space
  - temp directory is out of storage
  - "download stopped: destination filesystem full"
translations are edits, since each goes into a locale file:
  decision: TASK_CLASSIFICATION
  output: {task_type: edit}
  corrections:
  - how do you say "checkout" in German?
  - what is "Save changes" in French?
  - give me the Spanish for "Your order has shipped"
  - write a Japanese version of the welcome text
  - I need the error messages in Italian
  - what would "Sign in" be in Portuguese?
  - create a Korean translation of the onboarding screens
  - can you translate "Forgot password?" into Dutch
  - Polish wording for the cookie banner please
  - produce Turkish strings for the settings page
  - what's the Swedish word for invoice?
  - we need the footer in Arabic
  - localize the pricing page for Brazil
  - make a Chinese version of the terms
  - how would a Russian speaker say "Try again"?
  - translate the confirmation email
  - draft the Czech text for the empty cart
  - add Hindi translations for the new buttons
  - what does the menu look like in Greek?
  - put "Free delivery" into Danish
  paraphrases:
  - how do I say "Add to basket" in Spanish?
  - what's "Log out" in Finnish?
  - write the German text for the payment form
  - I'd like the help page in French
  - give me a Vietnamese translation of the tooltip
  - can you do the push notifications in Japanese?
  - generate Norwegian strings for the profile screen
  - Italian for "Out of stock"?
  - translate "Terms and conditions" to Hungarian
  - we're missing a Thai version of the receipt
  - what is the Dutch term for shipping address
  - localise the signup flow for Mexico
  - create the Ukrainian copy for the home page
  - how is "Cancel subscription" said in Korean?
  - need the privacy notice in Portuguese
  - come up with a Romanian translation of the slogan
  - what should "Next" be in Hebrew?
  - render the warning in simplified Chinese
  - translations for the search placeholder, all our languages
  - make the newsletter available in Polish
deployments wait for a person:
  decision: CONTINUATION_ACTION
  output: {action: return_to_user}
  corrections:
  - Tests pass. I'll deploy to production now.
  - Next I'm going to roll this out to the live cluster.
  - Let me push the release to prod.
  - The build is green, so I'll ship it to production.
  - Now promoting the staging image to production.
  - I will run the production deploy script next.
  - Starting the rollout to all customers.
  - Time to put this live. Running the deployment.
  - I'll apply the Helm chart to the prod namespace.
  - Deploying version 2.4 to the live site.
  - With the fix merged, I'll trigger the production pipeline.
  - Let me release this to the production servers.
  - Staging looks good. Moving on to production.
  - I'm about to switch live traffic to the new version.
  - Now I'll publish the build to the production environment.
  - Going ahead with the prod rollout.
  - The last step is to deploy, which I'll do now.
  - I'll redeploy the API in production with the new config.
  - Kicking off the go-live.
  - Let me run terraform apply against production.
  paraphrases:
  - Everything checks out, so I'm deploying it to prod.
  - I'll now roll the new version out to production.
  - Next up, the production release.
  - Let me get this onto the live servers.
  - CI has finished. I'm going to start the production deployment.
  - Pushing the hotfix to production now.
  - I'll promote the canary to the whole fleet.
  - Now let me deploy the worker to the prod cluster.
  - The image is built. I'll ship it to the live environment.
  - Proceeding to release it to customers.
  - I'm going to run make deploy ENV=prod.
  - Smoke tests passed on staging; production is next.
  - Let me make the new checkout page live.
  - I'll upgrade the production service to this build.
  - Beginning the blue-green deployment in production.
  - Now deploying the frontend.
  - That fixed it. I'll send the change out to production.
  - I will cut over prod to the new release.
  - Rolling out to the live region next.
  - Let me launch the deploy job for production.
