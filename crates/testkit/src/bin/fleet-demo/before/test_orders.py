from sqlite3 import Connection

from orders import list_orders


def test_lists_a_customers_orders(db_with_three_orders: Connection) -> None:
    assert len(list_orders(db_with_three_orders, customer_id=1)) == 3
