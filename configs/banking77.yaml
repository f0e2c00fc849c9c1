# A decision of your own: PolyAI's Banking77. docs/own-decisions.md says how to download it.
# make all CONFIG=configs/banking77.yaml
dataset:
  train: [downloads/banking77/train.csv]
  holdout: [downloads/banking77/test.csv]
package:
  credits: |
    Banking77, labelled by PolyAI: Casanueva, Temcinas, Gerz, Henderson and Vulic, 2020, "Efficient Intent Detection
    with Dual Sentence Encoders". From github.com/PolyAI-LDN/task-specific-datasets, under CC BY 4.0.
decisions:
  - name: banking_intent
    description: What a customer of an online bank is asking about.
    inputs: [text]
    output: category
    # The names are spelt as in the data, with one capital letter and one question mark. The descriptions are ours.
    labels:
      activate_my_card: how to activate a card
      age_limit: how old an account holder must be
      apple_pay_or_google_pay: topping up with Apple Pay or Google Pay
      atm_support: which cash machines take the card
      automatic_top_up: adding money automatically
      balance_not_updated_after_bank_transfer: a bank transfer is missing from the balance
      balance_not_updated_after_cheque_or_cash_deposit: a cheque or cash deposit is missing from the balance
      beneficiary_not_allowed: a transfer to this recipient is not permitted
      cancel_transfer: stopping a transfer that was made
      card_about_to_expire: replacing a card that expires soon
      card_acceptance: where the card can be used
      card_arrival: an ordered card has not come
      card_delivery_estimate: how long delivering a card takes
      card_linking: adding a new or recovered card to the app
      card_not_working: the physical card does not work
      card_payment_fee_charged: a fee on a card payment
      card_payment_not_recognised: a card payment that the customer did not make
      card_payment_wrong_exchange_rate: a card payment was converted at the wrong rate
      card_swallowed: a cash machine kept the card
      cash_withdrawal_charge: a fee on a withdrawal
      cash_withdrawal_not_recognised: a withdrawal that the customer did not make
      change_pin: how to change the PIN
      compromised_card: someone else may be using the card's details
      contactless_not_working: contactless payment fails
      country_support: which countries are served
      declined_card_payment: a card payment was refused
      declined_cash_withdrawal: a withdrawal was refused
      declined_transfer: a transfer was refused
      direct_debit_payment_not_recognised: a direct debit that the customer did not set up
      disposable_card_limits: limits on disposable cards
      edit_personal_details: changing a name, address or phone number
      exchange_charge: what exchanging currency costs
      exchange_rate: which exchange rate applies
      exchange_via_app: how to exchange currency in the app
      extra_charge_on_statement: a small unexplained charge on the statement
      failed_transfer: a transfer ended in an error
      fiat_currency_support: which currencies can be held and exchanged
      get_disposable_virtual_card: getting or using a disposable virtual card
      get_physical_card: where to find a card's PIN, despite the name
      getting_spare_card: getting a further card
      getting_virtual_card: getting a virtual card
      lost_or_stolen_card: the card is lost or stolen
      lost_or_stolen_phone: the phone with the app is lost or stolen
      order_physical_card: ordering a physical card
      passcode_forgotten: the app's passcode is forgotten
      pending_card_payment: a card payment is still pending
      pending_cash_withdrawal: a withdrawal is still pending
      pending_top_up: a top-up is still pending
      pending_transfer: a transfer is still pending
      pin_blocked: the PIN is blocked
      receiving_money: being paid a salary or other money
      Refund_not_showing_up: an expected refund has not arrived
      request_refund: asking for a purchase to be refunded
      "reverted_card_payment?": a card payment was reversed
      supported_cards_and_currencies: which cards and currencies can fund the account
      terminate_account: closing the account
      top_up_by_bank_transfer_charge: what adding money by bank transfer costs
      top_up_by_card_charge: what adding money by card costs
      top_up_by_cash_or_cheque: adding money in cash or by cheque
      top_up_failed: a top-up did not go through
      top_up_limits: how much can be added
      top_up_reverted: a top-up was reversed
      topping_up_by_card: adding money by card
      transaction_charged_twice: one purchase was charged more than once
      transfer_fee_charged: a fee on a transfer
      transfer_into_account: how to transfer money into the account
      transfer_not_received_by_recipient: the recipient has not got a transfer
      transfer_timing: how long a transfer takes
      unable_to_verify_identity: the identity check fails
      verify_my_identity: how to prove one's identity
      verify_source_of_funds: where the account's money came from
      verify_top_up: the code that confirms a top-up
      virtual_card_not_working: a virtual card is rejected
      visa_or_mastercard: choosing between Visa and Mastercard
      why_verify_identity: why identity must be proved
      wrong_amount_of_cash_received: a cash machine paid out the wrong amount
      wrong_exchange_rate_for_cash_withdrawal: a withdrawal was converted at the wrong rate
