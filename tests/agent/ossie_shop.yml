version: 0.1.1
semantic_model:
  - name: shop
    datasets:
      - name: sales
        source: shop.main.orders
        ai_context: {synonyms: [bookings]}
        fields:
          - name: takings
            expression: {dialects: [{dialect: ANSI_SQL, expression: gross}]}
            description: With tax.
      - name: people
        source: shop.main.customers
        primary_key: [id]
        fields:
          - name: contact
            expression: {dialects: [{dialect: ANSI_SQL, expression: contact}]}
            custom_extensions: [{vendor_name: COMMON, data: '{"pii": true}'}]
    relationships:
      - {name: bought_by, from: sales, to: people, from_columns: [buyer], to_columns: [id]}
    metrics:
      - name: revenue
        expression: {dialects: [{dialect: MDX, expression: "[Measures].[Gross]"}, {dialect: ANSI_SQL, expression: SUM(sales.takings)}]}
        ai_context: {synonyms: [turnover]}
