# The properties of the dbt project that models.rs makes.
sources:
  - name: raw
    schema: main
    tables:
      - {name: taps, identifier: raw_taps, description: Clicks., columns: [{name: ip, config: {tags: [pii]}}]}
models:
  - name: days
    time_spine: {standard_granularity_column: day}
    columns: [{name: day, granularity: day}]
  - name: customers
    description: One row for each buyer.
    config: {meta: {synonyms: [patrons]}}
    columns:
      - {name: id, data_tests: [unique, not_null]}
      - {name: contact, description: Where receipts go., config: {meta: {contains_pii: true}}}
      - name: tier
        data_tests: [{accepted_values: {arguments: {values: [gold, silver]}}}]
  - name: orders
    columns:
      - name: buyer
        data_tests: [{relationships: {arguments: {to: "ref('customers')", field: id}}}]
semantic_models:
  - name: sales
    model: ref('orders')
    defaults: {agg_time_dimension: sold_on}
    entities: [{name: sale, type: primary, expr: id}, {name: customer, type: foreign, expr: buyer}]
    dimensions: [{name: sold_on, expr: day, type: time, type_params: {time_granularity: day}}, {name: status, type: categorical, expr: state}]
    measures: [{name: gross_sum, agg: sum, expr: gross}, {name: buyers, agg: count_distinct, expr: buyer}]
metrics:
  - {name: revenue, label: Net takings, description: What was paid., type: simple, type_params: {measure: gross_sum}, filter: "{{ Dimension('sale__status') }} = 'paid'"}
  - {name: buyer_count, label: Buyer count, type: simple, type_params: {measure: buyers}}
  - {name: per_buyer, label: Per buyer, type: ratio, type_params: {numerator: revenue, denominator: buyer_count}}
  - {name: tax, label: Tax, type: derived, type_params: {expr: paid * 0.2, metrics: [{name: revenue, alias: paid}]}}
  - {name: running, label: Running, type: cumulative, type_params: {measure: gross_sum}}
